// Package certs has the certificates of one app: from the user's files, or from an authority by ACME.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"gpm/supervisor/internal/channel"
)

// A failed order is not repeated sooner for the same revision, as authorities limit failures.
const orderPause = 15 * time.Minute

// Source says where certificates come from. It has files or hosts.
type Source struct {
	CertFile string `json:"CertFile,omitempty"`
	KeyFile  string `json:"KeyFile,omitempty"`

	Hosts     []string `json:"Hosts,omitempty"`
	Directory string   `json:"Directory,omitempty"`
	Email     string   `json:"Email,omitempty"`
	CAFile    string   `json:"CAFile,omitempty"`
	OverHTTP  bool     `json:"OverHTTP,omitempty"` // the challenge is http-01, and not tls-alpn-01
}

type certificate struct {
	pem  string // the key, and the chain
	leaf *x509.Certificate
}

// Check reads the user's files.
func (s *Source) Check() (*x509.Certificate, error) {
	c, err := read(s.KeyFile, s.CertFile)
	return c.leaf, err
}

func read(paths ...string) (certificate, error) {
	var pem []byte
	for _, path := range slices.Compact(paths) {
		text, err := os.ReadFile(path)
		if err != nil {
			return certificate{}, err
		}
		pem = fmt.Appendf(pem, "%s\n", strings.TrimPrefix(string(text), "\ufeff"))
	}
	pair, err := tls.X509KeyPair(pem, pem)
	return certificate{string(pem), pair.Leaf}, err
}

// Set is safe for concurrent use.
type Set struct {
	Folder string
	// Publish returns once the proxies have what Get and Challenges return.
	Publish func()
	// Renewed hears how each renewal has gone.
	Renewed func(host string, err error)

	// These belong to the one caller of Follow.
	followed *Source
	unfollow context.CancelFunc

	ordering sync.Mutex // spans each order
	failure  failure

	mu         sync.Mutex
	byPath     map[string]certificate
	challenges []channel.Challenge
}

type failure struct {
	of  *Source
	at  time.Time
	err error
}

// files lists for each certificate those that it is read from.
func (s *Set) files(source *Source) (all [][]string) {
	if source.CertFile != "" {
		return [][]string{{source.KeyFile, source.CertFile}}
	}
	for _, host := range source.Hosts {
		all = append(all, []string{s.pathOf(source, host)})
	}
	return all
}

func (s *Set) pathOf(source *Source, host string) string {
	return filepath.Join(s.folderOf(source), host+".pem")
}

// load keeps what it has for a file that cannot be read.
func (s *Set) load(source *Source) (err error) {
	for _, paths := range s.files(source) {
		c, unread := read(paths...)
		s.mu.Lock()
		if s.byPath == nil {
			s.byPath = map[string]certificate{}
		}
		if err = errors.Join(err, unread); unread == nil {
			s.byPath[paths[len(paths)-1]] = c
		}
		s.mu.Unlock()
	}
	return err
}

func (s *Set) find(path string) certificate {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byPath[path]
}

// Get lists those that it has, as PEM.
func (s *Set) Get(source *Source) (all []string) {
	for _, paths := range s.files(source) {
		if c := s.find(paths[len(paths)-1]); c.leaf != nil {
			all = append(all, c.pem)
		}
	}
	return all
}

// Challenges lists those that wait for the authority.
func (s *Set) Challenges() []channel.Challenge {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.challenges
}

func isUnusable(leaf *x509.Certificate) bool { return leaf == nil || time.Now().After(leaf.NotAfter) }

// Ensure reads the certificates anew, and orders those that it lacks.
// It fails only if one is still missing or expired.
func (s *Set) Ensure(source *Source) error {
	defer s.Publish()
	err := s.load(source)
	lacks := func(host string) bool { return isUnusable(s.find(s.pathOf(source, host)).leaf) }
	if source.CertFile != "" && s.Get(source) == nil {
		return fmt.Errorf("cannot read its certificate: %w", err)
	} else if !slices.ContainsFunc(source.Hosts, lacks) {
		return nil
	}
	s.ordering.Lock()
	defer s.ordering.Unlock()
	if s.failure.of == source && time.Since(s.failure.at) < orderPause {
		return s.failure.err
	}
	for _, host := range source.Hosts {
		if err := s.obtain(context.Background(), source, host, isUnusable); err != nil {
			s.failure = failure{source, time.Now(), fmt.Errorf("cannot get a certificate for %s: %w; "+
				"the name must lead to this machine, and the authority must reach it on port 80 or 443", host, err)}
			return s.failure.err
		}
	}
	return nil
}
