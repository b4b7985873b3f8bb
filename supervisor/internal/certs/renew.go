package certs

import (
	"context"
	"crypto/x509"
	"time"
)

// Follow reads the certificates of a source and keeps them renewed, until it is called with another or with nil.
func (s *Set) Follow(source *Source) {
	if source == s.followed {
		return
	} else if s.followed = source; s.unfollow != nil {
		s.unfollow()
	}
	if source == nil {
		return
	}
	_ = s.load(source) // Ensure reports what is missing.
	var ctx context.Context
	ctx, s.unfollow = context.WithCancel(context.Background())
	for _, host := range source.Hosts {
		go s.renew(ctx, source, host)
	}
}

// renew begins when two thirds of a certificate's life have passed, and tries at least 15 times before its end.
func (s *Set) renew(ctx context.Context, source *Source, host string) {
	const firstLook = time.Second
	for wait := firstLook; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(wait, 6*time.Hour)): // The clock may jump, and the machine may sleep.
		}
		leaf := s.find(s.pathOf(source, host)).leaf
		if leaf == nil {
			wait = min(2*wait, time.Minute)
			continue
		}
		life := leaf.NotAfter.Sub(leaf.NotBefore)
		if wait = time.Until(leaf.NotAfter.Add(-life / 3)); wait <= 0 {
			s.ordering.Lock()
			isSame := func(stored *x509.Certificate) bool { return stored.Equal(leaf) }
			err := s.obtain(ctx, source, host, isSame)
			if s.ordering.Unlock(); ctx.Err() == nil {
				s.Renewed(host, err)
			}
			wait = max(life/50, firstLook)
		}
		s.Publish()
	}
}
