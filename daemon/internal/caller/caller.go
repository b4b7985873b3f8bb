// Package caller tells which process is at the other end of a connection to one of the daemon's sockets.
package caller

import (
	"net"
	"strconv"
)

// Identify returns a listener whose connections have the caller's pid as their remote address.
// That address passes through whatever wraps the connection, and reaches an HTTP handler in Request.RemoteAddr.
func Identify(listener net.Listener) net.Listener { return identifying{listener} }

// PID reads the remote address of a connection from Identify. It returns 0 if the caller is not known.
func PID(remoteAddress string) int {
	pid, _ := strconv.Atoi(remoteAddress)
	return pid
}

type identifying struct{ net.Listener }

func (l identifying) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	local, isLocal := conn.(*net.UnixConn)
	if err != nil || !isLocal {
		return conn, err
	}
	known := identified{UnixConn: local}
	if raw, err := local.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { known.pid = peerPID(int(fd)) }) // The connection is open.
	}
	return known, nil
}

type identified struct {
	*net.UnixConn
	pid int
}

func (c identified) RemoteAddr() net.Addr {
	return &net.UnixAddr{Net: "unix", Name: strconv.Itoa(c.pid)}
}
