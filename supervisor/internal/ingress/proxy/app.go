package proxy

import (
	"crypto/tls"
	"slices"

	"gpm/supervisor/internal/channel"
)

// app is one app behind the proxy.
type app struct {
	pool   *pool
	appLog *appLog
	route  route // belongs to the goroutine that reads the daemon's messages; a router has a copy
}

func newApp(send func(channel.Message) error) *app {
	tell := func(m channel.Message) { _ = send(m) } // A new daemon sends the routes again.
	return &app{pool: newPool(tell), appLog: &appLog{send: send}}
}

func (a *app) configure(routing *channel.Routing) {
	was := a.route
	a.route = route{Routing: routing, app: a}
	if routing.TLS == nil {
		return
	}
	given := routing.TLS.Certificates
	if was.Routing != nil && was.TLS != nil && (given == nil || slices.Equal(given, was.TLS.Certificates)) {
		a.route.certificates = was.certificates
		return
	}
	for _, pem := range given {
		// The daemon has checked the pair.
		if certificate, err := tls.X509KeyPair([]byte(pem), []byte(pem)); err == nil {
			a.route.certificates = append(a.route.certificates, certificate)
		}
	}
}
