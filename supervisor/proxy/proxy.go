// Package proxy is the HTTP proxy of one app. It is a process of its own, which
// gets its socket by activation and its routes over the child channel. It goes on
// with the routes that it has while no daemon runs.
package proxy

import (
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/fds"
	"gpm/supervisor/proxy/internal/hop"
)

// Arg is the first argument with which the keeper runs this program as a proxy; it must then call Run.
const Arg = "__proxy"

const (
	redialPause = 20 * time.Millisecond
	// idleTimeout outlasts that of the common load balancers, so that they close first.
	idleTimeout = 15 * time.Minute
)

type proxy struct {
	pool     *pool
	server   *http.Server
	listener net.Listener
	daemon   atomic.Pointer[channel.Conn]
	draining atomic.Bool
	serving  bool
}

// Run returns only if it fails.
func Run([]string) error {
	const activated = 3
	listener, err := fds.Listener(activated)
	if err != nil {
		return errors.New("only the keeper runs the proxy")
	}
	log.SetFlags(0)
	log.SetPrefix("proxy: ")
	debug.SetGCPercent(400) // The heap is small, and nearly all of it is garbage.
	p := &proxy{listener: listener}
	p.pool = newPool(func(routed channel.Message) {
		_ = p.daemon.Load().Send(routed) // A new daemon sends the routes again.
	})
	p.server = &http.Server{
		Handler: p, ReadHeaderTimeout: time.Minute, IdleTimeout: idleTimeout,
		DisableGeneralOptionsHandler: true,
	}
	for ; ; time.Sleep(redialPause) {
		socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: os.Getenv("GPM_CHANNEL")})
		if err != nil {
			continue
		}
		conn := channel.NewConn(socket)
		p.daemon.Store(conn)
		attached := conn.Send(channel.Message{Type: channel.Attached, Counts: true})
		if errors.Join(attached, conn.Send(channel.Message{Type: channel.Ready})) == nil {
			_ = conn.Serve(p.obey, func(channel.Envelope) {}) // Whatever has ended it, the loop dials again.
		}
	}
}

func (p *proxy) obey(m channel.Message) {
	switch {
	case m.Type == channel.Routes:
		p.pool.route(m.Version, m.Routing)
	case m.Type == channel.Count:
		p.pool.tally.flush()
	case m.Type == channel.Serve && !p.serving:
		p.serving = true
		go func() { log.Fatal(hop.Serve(p.server, p.listener)) }()
	case m.Type == channel.Drain && !p.draining.Swap(true):
		// Closing an idle connection races with its next request, so each is first given time to be told in an answer.
		time.AfterFunc(time.Duration(m.GraceMS)*time.Millisecond, func() { p.server.SetKeepAlivesEnabled(false) })
		p.pool.stopHolding()
	}
}
