package port

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/addr"
)

func family(a addr.Address) int {
	switch {
	case a.Path != "":
		return unix.AF_UNIX
	case a.TCP.Addr().Is4():
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func sockaddr(a addr.Address) unix.Sockaddr {
	switch family(a) {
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
