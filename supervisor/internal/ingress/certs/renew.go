package certs

import (
	"context"
	"time"
)

// lapsedPause is the longest time between two tries for a host that has no valid certificate.
const lapsedPause = time.Hour

// overdue is a certificate whose renewal has begun, and has not succeeded yet.
type overdue struct {
	since time.Time

	// These describe the last try that the start of an instance has caused.
	triedFor *Source
	triedAt  time.Time
	ended    chan struct{}
}

// Follow reads the certificates of a revision and keeps them renewed, until Follow is called for another revision.
func (s *Set) Follow(need Need) {
	if need.Source == s.followed {
		return
	}
	s.followed = need.Source
	if s.unfollow != nil {
		s.unfollow()
	}
	s.removeOtherCopies(need)
	switch {
	case need.hasOwnFiles():
		_ = s.loadOwn(need) // Ensure reports what is wrong.
	case need.Source != nil:
		s.loadOrdered(need.Source)
		var ctx context.Context
		ctx, s.unfollow = context.WithCancel(context.Background())
		for _, host := range need.Hosts {
			go s.keepRenewed(ctx, need, host)
		}
	}
}

// keepRenewed begins to renew when two thirds of a certificate's life have passed.
// It tries at least 15 times before the certificate expires.
func (s *Set) keepRenewed(ctx context.Context, need Need, host string) {
	const firstLook = time.Second
	path := s.pathOf(need.Source, host)
	for wait := firstLook; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(wait, 6*time.Hour)): // The clock may jump, and the machine may sleep.
		}
		held := s.find(path)
		pause := lapsedPause
		if held.leaf != nil {
			life := held.leaf.NotAfter.Sub(held.leaf.NotBefore)
			wait, pause = time.Until(held.leaf.NotAfter.Add(-life/3)), max(life/50, firstLook)
			if wait > 0 {
				continue
			}
		} else if !s.isOverdue(path) { // The start of an instance places the first order.
			wait = min(2*wait, time.Minute)
			continue
		}
		if s.renewing.take(ctx) != nil {
			return
		}
		s.renew(ctx, need, host, held)
		s.renewing.release()
		wait = pause
		if !s.find(path).isValid() {
			wait = min(pause, lapsedPause)
		}
	}
}

// renewNow tries to renew a certificate in the background, unless it has lately done so for the same revision.
func (s *Set) renewNow(need Need, host string) overdue {
	path := s.pathOf(need.Source, host)
	held := s.find(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.markOverdue(path)
	if o.triedFor != need.Source || time.Since(o.triedAt) > orderPause {
		ended := make(chan struct{})
		o.triedFor = need.Source
		o.triedAt = time.Now()
		o.ended = ended
		go func() {
			defer close(ended)
			s.renew(context.Background(), need, host, held)
		}()
	}
	return *o
}

// renew replaces a certificate, and reports how the renewal has gone.
func (s *Set) renew(ctx context.Context, need Need, host string, old certificate) {
	path := s.pathOf(need.Source, host)
	s.mu.Lock()
	s.markOverdue(path)
	s.mu.Unlock()

	err := s.obtain(ctx, need, host, old)
	if err == nil {
		s.mu.Lock()
		delete(s.overdue, path)
		s.mu.Unlock()
		s.Publish()
	}
	if ctx.Err() == nil {
		s.Renewed(host, err)
	}
}

// markOverdue notes that a renewal has begun. The caller must hold s.mu.
func (s *Set) markOverdue(path string) *overdue {
	if s.overdue == nil {
		s.overdue = map[string]*overdue{}
	}
	if s.overdue[path] == nil {
		s.overdue[path] = &overdue{since: time.Now()}
	}
	return s.overdue[path]
}

func (s *Set) isOverdue(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.overdue[path] != nil
}
