package certs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

const (
	// A failed order is not repeated sooner for the same revision, as authorities limit failures.
	orderPause = 15 * time.Minute
	// A start waits this long for the renewal of an expired certificate, counted from the first try.
	// The short wait applies if the app has another host that it could serve meanwhile.
	shortWait = 5 * time.Second
	longWait  = 15 * time.Second
)

// Start describes the start of an instance.
type Start struct {
	Need
	// Deployed is the source of the app's last revision that deployed, if that revision has TLS.
	Deployed *Source
	// Reload is set if this is a reload, and old instances go on serving if the reload fails.
	Reload bool
}

// failure records a failed order for a host that has no certificate.
type failure struct {
	of  *Source
	at  time.Time
	err error
}

// warnings records the warnings that a revision has been given.
type warnings struct {
	of    *Source
	given []string
}

// Ensure reads the certificates anew, and orders the certificates that are missing or expired.
// It fails only for a host that has never had a certificate, or for a reload that brings an unfit tls_cert.
// It returns each warning once for a revision.
func (s *Set) Ensure(ctx context.Context, start Start) (warnings []string, err error) {
	if start.hasOwnFiles() {
		warnings, err = s.ensureOwn(start)
	} else {
		warnings, err = s.ensureOrdered(ctx, start)
	}
	if err != nil {
		return nil, err
	}
	s.Publish()
	return s.newWarnings(start.Source, warnings), nil
}

func (s *Set) ensureOwn(start Start) (warnings []string, _ error) {
	err := s.loadOwn(start.Need)
	held := s.find(start.CertFile)
	if err == nil && start.Reload && start.Deployed != nil { // The old revision may have other files, or ACME.
		for _, path := range s.pathsOf(start.Deployed) {
			err = cmp.Or(err, checkSuccessor(s.find(path), held, start.Names))
		}
	}
	switch {
	case err == nil:
		return nil, nil
	case start.Reload || held.leaf == nil:
		return nil, fmt.Errorf("cannot use tls_cert: %w; give a valid chain for the app's hosts, and its key", err)
	}
	const kept = "cannot use tls_cert, so the last good certificate stays: %v; mend the files, and reload"
	return []string{fmt.Sprintf(kept, err)}, nil
}

func (s *Set) ensureOrdered(ctx context.Context, start Start) (warnings []string, _ error) {
	s.loadOrdered(start.Source)
	hasAny := s.Get(start.Source) != nil
	var unknown, lapsed []string
	wait := longWait
	for _, host := range start.Hosts {
		path := s.pathOf(start.Source, host)
		// The file of a host that was deployed may have been lost. That must not take the other hosts down.
		wasDeployed := hasAny && start.Deployed != nil && slices.Contains(s.pathsOf(start.Deployed), path)
		switch held := s.find(path); {
		case held.isValid():
			wait = shortWait
		case held.leaf != nil || wasDeployed:
			lapsed = append(lapsed, host)
		default:
			unknown = append(unknown, host)
		}
	}
	if err := s.orderFirst(ctx, start.Need, unknown); err != nil {
		return nil, err
	}

	var renewals []overdue
	for _, host := range lapsed {
		renewals = append(renewals, s.renewNow(start.Need, host))
	}
	for i, renewal := range renewals {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-renewal.ended:
		case <-time.After(time.Until(renewal.since.Add(wait))):
		}
		if host := lapsed[i]; !s.find(s.pathOf(start.Source, host)).isValid() {
			warnings = append(warnings, "there is no valid certificate for "+host+", so its clients will refuse it; "+
				"gpm goes on trying to renew it, and `gpm logs` shows how that goes")
		}
	}
	return warnings, nil
}

// orderFirst gets the first certificate of each host.
func (s *Set) orderFirst(ctx context.Context, need Need, hosts []string) error {
	if len(hosts) == 0 {
		return nil
	}
	if err := s.ordering.take(ctx); err != nil {
		return err
	}
	defer s.ordering.release()
	if s.failure.of == need.Source && time.Since(s.failure.at) < orderPause {
		return s.failure.err
	}
	for _, host := range hosts {
		err := s.obtain(ctx, need, host, certificate{})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			s.failure = failure{need.Source, time.Now(), fmt.Errorf("cannot get a certificate for %s: %w; "+
				"the name must lead to this machine, and the authority must reach it on port 80 or 443", host, err)}
			return s.failure.err
		}
	}
	return nil
}

func (s *Set) newWarnings(source *Source, all []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.warned
	s.warned = warnings{of: source, given: slices.Clone(all)}
	return slices.DeleteFunc(all, func(warning string) bool {
		return before.of == source && slices.Contains(before.given, warning)
	})
}
