package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"gpm/supervisor/proxy/internal/hop"
)

const (
	longestHead = 64 << 10
	headTimeout = 20 * time.Second
	// idleTimeout outlasts that of the common load balancers, so that they close first.
	idleTimeout = 15 * time.Minute
	// challengeProtocol is that of RFC 8737.
	challengeProtocol = "acme-tls/1"
)

// door is the listener. It takes TLS and plain HTTP on one port, so an app may turn TLS on without a gap.
type door struct {
	net.Listener
	server *http.Server
	tls    *tls.Config
	router *atomic.Pointer[router]
}

func newDoor(listener net.Listener, handler http.Handler, routes *atomic.Pointer[router]) *door {
	d := &door{Listener: listener, router: routes}
	d.tls = &tls.Config{
		NextProtos: []string{"h2", "http/1.1", challengeProtocol},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return routes.Load().certificate(hello)
		},
	}
	d.server = &http.Server{
		Handler: handler, ConnContext: hop.ConnContext, Protocols: new(http.Protocols),
		MaxHeaderBytes: longestHead, ReadHeaderTimeout: headTimeout, IdleTimeout: idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(panics{}, "", 0),
	}
	d.server.Protocols.SetHTTP1(true)
	d.server.Protocols.SetHTTP2(true)
	d.server.Protocols.SetUnencryptedHTTP2(true)
	return d
}

func (d *door) serve() error { return d.server.Serve(d) }

// Accept keeps a connection that may be TLS, as it must not wait for its first byte.
func (d *door) Accept() (net.Conn, error) {
	for {
		conn, err := d.Listener.Accept()
		if err != nil {
			return nil, err
		} else if !d.router.Load().secure {
			return hop.Client(conn), nil
		}
		go d.admit(conn)
	}
}

func (d *door) admit(conn net.Conn) {
	const handshake = 0x16
	client := hop.Client(conn)
	if first, err := peek(conn); err != nil {
		conn.Close()
		return
	} else if first == handshake {
		client = tls.Server(client, d.tls)
	}
	_ = d.server.Serve(&single{client, d.Addr()}) // It ends at once, and the connection goes on.
}

func peek(conn net.Conn) (byte, error) {
	socket, _ := conn.(syscall.Conn)
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var first [1]byte
	_ = conn.SetReadDeadline(time.Now().Add(headTimeout)) // The read fails if this does.
	err = raw.Read(func(fd uintptr) bool {
		_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	_ = conn.SetReadDeadline(time.Time{})
	return first[0], err
}

// single is a listener with one connection.
type single struct {
	conn    net.Conn
	address net.Addr
}

func (s *single) Accept() (conn net.Conn, _ error) {
	if conn, s.conn = s.conn, nil; conn == nil {
		return nil, io.EOF
	}
	return conn, nil
}

func (s *single) Close() error { return nil }

func (s *single) Addr() net.Addr { return s.address }

// panics keeps net/http's complaints about strangers, such as failed handshakes, from filling the log.
type panics struct{}

func (panics) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(" panic serving ")) || bytes.HasPrefix(line, []byte("http: Accept error")) {
		log.Print(string(line))
	}
	return len(line), nil
}
