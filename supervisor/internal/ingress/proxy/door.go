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

	"gpm/supervisor/internal/ingress/proxy/internal/hop"
	"gpm/supervisor/internal/ingress/proxy/internal/http1"
)

const (
	headTimeout = 20 * time.Second
	// idleTimeout outlasts that of the common load balancers, so that they close first.
	idleTimeout = 15 * time.Minute
	// challengeProtocol is that of RFC 8737.
	challengeProtocol = "acme-tls/1"
)

// door is the listener. It takes TLS and plain HTTP on one port, so an app may turn TLS on without a gap.
type door struct {
	net.Listener
	http1  *http1.Server
	http2  *http.Server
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
	d.http1 = &http1.Server{Handler: handler, HTTP2: d.serveHTTP2, Timeouts: http1.Timeouts{
		Head: headTimeout, Idle: idleTimeout, Stall: hop.StallTimeout, Linger: hop.LingerTimeout,
	}}
	d.http2 = &http.Server{
		Handler: handler, Protocols: new(http.Protocols),
		MaxHeaderBytes: http1.UsualHead, ReadHeaderTimeout: headTimeout, IdleTimeout: idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(panics{}, "", 0),
	}
	d.http2.Protocols.SetHTTP2(true)
	d.http2.Protocols.SetUnencryptedHTTP2(true)
	return d
}

// serve outlasts a lack of descriptors or memory, during which clients wait in the kernel's queue.
func (d *door) serve() {
	const pause, quiet = 20 * time.Millisecond, time.Minute
	var complained time.Time
	for {
		conn, err := d.Accept()
		if err == nil {
			go d.admit(conn)
			continue
		} else if time.Since(complained) > quiet {
			complained = time.Now()
			log.Print(err)
		}
		time.Sleep(pause)
	}
}

func (d *door) admit(conn net.Conn) {
	const handshake = 0x16
	defer http1.Recover(conn)
	plain := d.http1.Limit(conn)
	if !d.router.Load().secure || peek(conn) != handshake {
		d.http1.Serve(plain)
		return
	}
	secure := tls.Server(plain, d.tls)
	_ = conn.SetDeadline(time.Now().Add(headTimeout)) // The handshake fails if this does.
	err := errors.Join(secure.Handshake(), conn.SetDeadline(time.Time{}))
	switch protocol := secure.ConnectionState().NegotiatedProtocol; {
	case err != nil || protocol == challengeProtocol:
		secure.Close()
	case protocol == "h2":
		d.serveHTTP2(secure)
	default:
		d.http1.Serve(secure)
	}
}

func (d *door) serveHTTP2(conn net.Conn) {
	_ = d.http2.Serve(&single{conn, d.Addr()}) // It ends at once, and the connection goes on.
}

func (d *door) endKeepAlives() {
	d.http1.EndKeepAlives()
	d.http2.SetKeepAlivesEnabled(false)
}

// peek returns the first byte. Without one it closes the connection.
func peek(conn net.Conn) byte {
	socket, _ := conn.(syscall.Conn)
	raw, _ := socket.SyscallConn() // Only a nil connection has none.
	var first [1]byte
	_ = conn.SetReadDeadline(time.Now().Add(headTimeout)) // The read fails if this does.
	err := raw.Read(func(fd uintptr) bool {
		_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err != nil {
		conn.Close()
	}
	return first[0]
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

// panics keeps net/http's complaints about strangers from filling the log.
type panics struct{}

func (panics) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(" panic serving ")) {
		log.Print(string(line))
	}
	return len(line), nil
}
