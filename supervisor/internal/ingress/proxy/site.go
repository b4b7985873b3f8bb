package proxy

import (
	"crypto/tls"
	"slices"

	"gpm/supervisor/internal/channel"
)

// site is one app behind the proxy.
type site struct {
	pool    *pool
	journal *journal
	route   route // belongs to the goroutine that obeys; a router has a copy
}

func newSite(send func(channel.Message) error) *site {
	tell := func(m channel.Message) { _ = send(m) } // A new daemon sends the routes again.
	return &site{pool: newPool(tell), journal: &journal{send: send}}
}

func (s *site) configure(routing *channel.Routing) {
	was := s.route
	s.route = route{Routing: routing, site: s}
	if routing.TLS == nil {
		return
	}
	given := routing.TLS.Certificates
	if was.Routing != nil && was.TLS != nil && (given == nil || slices.Equal(given, was.TLS.Certificates)) {
		s.route.certificates = was.certificates
		return
	}
	for _, pem := range given {
		if certificate, err := tls.X509KeyPair([]byte(pem), []byte(pem)); err == nil { // The daemon has checked it.
			s.route.certificates = append(s.route.certificates, certificate)
		}
	}
}
