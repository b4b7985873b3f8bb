// Package proxy is the HTTP proxy on one address. It is a process of its own, which
// gets its socket by activation, and the routes of each app over the child channel.
// It goes on with the routes that it has while no daemon runs.
package proxy

import (
	"errors"
	"log"
	"maps"
	"net"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/sockets/fds"
)

// Arg is the first argument with which the keeper runs this program as a proxy; it must then call Run.
const Arg = "__proxy"

const (
	redialPause = 20 * time.Millisecond
	// The collector takes this for live, so a small heap is not collected all the time. It is never touched.
	ballastSize = 8 << 20
)

type proxy struct {
	door     *door
	router   atomic.Pointer[router]
	daemon   atomic.Pointer[channel.Conn]
	draining atomic.Bool
	replaced atomic.Bool // by another proxy, so its apps go on

	// These belong to the goroutine that obeys.
	sites   map[string]*site
	serving bool
}

// Run returns only if it fails. Its arguments are the address, for ps, and the UID:GID that root is to become, if any.
func Run(args []string) error {
	const activated = 3
	listener, err := fds.Listener(activated)
	if err != nil {
		return errors.New("only the keeper runs the proxy")
	}
	channelPath := os.Getenv("GPM_CHANNEL")
	if len(args) > 1 {
		if channelPath, err = giveUpRoot(args[1], channelPath); err != nil {
			return err
		}
	}
	log.SetFlags(0)
	log.SetPrefix("proxy: ")
	defer runtime.KeepAlive(make([]byte, ballastSize))
	p := &proxy{sites: map[string]*site{}}
	p.router.Store(newRouter(nil))
	p.door = newDoor(listener, p, &p.router)
	self := channel.Proxy{Binary: proc.OwnBinary(), UID: uint32(os.Geteuid())}
	for ; ; time.Sleep(redialPause) {
		socket, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: channelPath})
		if err != nil {
			continue
		}
		conn := channel.NewConn(socket)
		conn.Takes, self.Apps = true, slices.Sorted(maps.Keys(p.sites))
		attached := conn.Send(channel.Message{Type: channel.Attached, Proxy: &self})
		if p.daemon.Store(conn); errors.Join(attached, conn.Send(channel.Message{Type: channel.Ready})) == nil {
			_ = conn.Serve(p.obey, func(channel.Envelope) {}) // Whatever has ended it, the loop dials again.
		}
	}
}

func (p *proxy) obey(m channel.Message) {
	switch {
	case m.Type == channel.Routes:
		p.route(m)
	case m.Type == channel.Count && p.sites[m.App] != nil:
		p.sites[m.App].pool.count()
	case m.Type == channel.Connection:
		if conn, err := fds.Conn(m.File); err == nil {
			go p.door.admit(conn)
		}
	case m.Type == channel.Serve && !p.serving:
		p.serving = true
		go p.door.serve()
	case m.Type == channel.Drain:
		p.drain(time.Duration(m.GraceMS)*time.Millisecond, m.Replaced)
	}
}

func (p *proxy) route(m channel.Message) {
	s := p.sites[m.App]
	if s == nil {
		s = newSite(func(told channel.Message) error {
			told.App = m.App
			return p.daemon.Load().Send(told)
		})
	}
	if p.sites[m.App] = s; m.Routing == nil {
		delete(p.sites, m.App)
		m.Routing = new(channel.Routing)
	}
	s.configure(m.Routing)
	p.router.Store(newRouter(p.sites))
	s.pool.route(m.Version, m.Routing) // It confirms, so it comes last.
}

// drain begins with a grace, which is a fifth of its time.
func (p *proxy) drain(grace time.Duration, replaced bool) {
	p.replaced.Store(replaced)
	p.draining.Store(true)
	// Closing an idle connection races with its next request, so each is first given time to be told in an answer.
	time.AfterFunc(grace, p.door.endKeepAlives)
	for _, s := range p.sites {
		s.pool.drain(time.Now().Add(5*grace), replaced)
	}
}
