package port

import (
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/fds"
)

// Address is where a socket listens: a TCP address, or the path of a Unix socket.
type Address struct {
	TCP    netip.AddrPort `json:"TCP,omitzero"`
	V6Only bool           `json:"V6Only,omitempty"`
	UDP    bool           `json:"UDP,omitempty"` // the address in TCP is a UDP socket's
	Path   string         `json:"Path,omitempty"`
}

// TCPAddress drops v6Only where the kernel ignores it, so that equal addresses compare equal.
func TCPAddress(address netip.AddrPort, v6Only bool) Address {
	return Address{TCP: address, V6Only: v6Only && address.Addr() == netip.IPv6Unspecified()}
}

// LongestPath fits sun_path on every system.
const LongestPath = 103

// ParseAddress reads [HOST:]PORT or unix:PATH. A relative path is from folder.
func ParseAddress(text, folder string) (Address, error) {
	if path, local := strings.CutPrefix(text, "unix:"); local && path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		if len(path) > LongestPath {
			return Address{}, fmt.Errorf("%s is too long for a socket; choose a path of up to %d bytes",
				path, LongestPath)
		}
		return Address{Path: filepath.Clean(path)}, nil
	}
	host, service, err := net.SplitHostPort(text)
	if err != nil {
		host, service = "", text
	}
	switch strings.ToLower(host) {
	case "localhost":
		host = "127.0.0.1"
	case "", "*":
		host = wildcard().String()
	}
	number, _ := strconv.ParseUint(service, 10, 32)
	ip, err := netip.ParseAddr(host)
	if err != nil || ip.Zone() != "" || number == 0 || number > 65535 {
		return Address{}, fmt.Errorf("%q is not an address; "+
			"write it as 3000, 127.0.0.1:3000, [::1]:3000 or unix:/run/app.sock", text)
	}
	return Address{TCP: netip.AddrPortFrom(ip, uint16(number))}, nil
}

func wildcard() netip.Addr {
	fd, err := fds.Socket(unix.AF_INET6)
	if err != nil {
		return netip.IPv4Unspecified()
	}
	fds.Close(fd)
	return netip.IPv6Unspecified()
}

// Dialable returns the network and the address at which this machine reaches a listener.
func (a Address) Dialable() (network, address string) {
	ip := a.TCP.Addr().Unmap()
	switch {
	case a.Path != "":
		return "unix", a.Path
	case a.V6Only:
		ip = netip.IPv6Loopback()
	case ip.IsUnspecified():
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return "tcp", netip.AddrPortFrom(ip, a.TCP.Port()).String()
}

func (a Address) String() string {
	if a.Path != "" {
		return "unix:" + a.Path
	}
	text := netip.AddrPortFrom(a.TCP.Addr().Unmap(), a.TCP.Port()).String()
	if a.UDP {
		return "udp:" + text
	}
	return text
}

// IsUDP reports whether the address takes datagrams.
func (a Address) IsUDP() bool { return a.UDP }

// SamePort reports whether two addresses differ in their host at most.
func (a Address) SamePort(b Address) bool {
	return a.Path == b.Path && a.UDP == b.UDP && a.TCP.Port() == b.TCP.Port()
}

// HeardBy reports whether the listeners together hear all that one on a does.
func (a Address) HeardBy(listeners []Address) bool {
	heard := func(part Address) bool {
		return slices.ContainsFunc(listeners, func(listener Address) bool { return listener.covers(part) })
	}
	v4, v6 := a, a
	v4.TCP, v6.V6Only = netip.AddrPortFrom(netip.IPv4Unspecified(), a.TCP.Port()), true
	return heard(a) || a.dualStack() && heard(v4) && heard(v6)
}

// IsLocal reports whether a connection to the address stays on this machine.
func (a Address) IsLocal() bool {
	ip := a.TCP.Addr().Unmap()
	if a.Path != "" || ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs() // What cannot be listed counts as remote.
	return slices.ContainsFunc(own, func(network net.Addr) bool {
		return strings.HasPrefix(network.String(), ip.String()+"/")
	})
}

func (a Address) dualStack() bool { return a.TCP.Addr() == netip.IPv6Unspecified() && !a.V6Only }

// covers reports whether a listener on a would hear all that one on b does.
func (a Address) covers(b Address) bool {
	mine, theirs := a.TCP.Addr().Unmap(), b.TCP.Addr().Unmap()
	switch {
	case !a.SamePort(b):
		return false
	case a.dualStack() || b.dualStack():
		return a.dualStack()
	}
	return mine == theirs || mine.IsUnspecified() && mine.Is4() == theirs.Is4()
}

func (a Address) overlaps(b Address) bool { return a.covers(b) || b.covers(a) }

func (a Address) family() int {
	switch {
	case a.Path != "":
		return unix.AF_UNIX
	case a.TCP.Addr().Is4():
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func (a Address) sockaddr() unix.Sockaddr {
	switch a.family() {
	case unix.AF_UNIX:
		return &unix.SockaddrUnix{Name: a.Path}
	case unix.AF_INET:
		return &unix.SockaddrInet4{Port: int(a.TCP.Port()), Addr: a.TCP.Addr().As4()}
	}
	return &unix.SockaddrInet6{Port: int(a.TCP.Port()), Addr: a.TCP.Addr().As16()}
}

// endpoint takes the results of getsockname or getpeername. It is not valid if they failed.
func endpoint(address unix.Sockaddr, _ error) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}
