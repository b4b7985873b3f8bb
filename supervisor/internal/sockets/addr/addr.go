// Package addr describes where a socket listens. It opens no socket.
package addr

import (
	"net/netip"
	"slices"
)

// Address is where a socket listens: a TCP address, or the path of a Unix socket.
type Address struct {
	TCP    netip.AddrPort `json:"TCP,omitzero"`
	V6Only bool           `json:"V6Only,omitempty"`
	UDP    bool           `json:"UDP,omitempty"` // the field TCP then holds a UDP address
	Path   string         `json:"Path,omitempty"`
}

// TCP returns a TCP address. It drops v6Only where the kernel ignores it, so that equal addresses compare equal.
func TCP(address netip.AddrPort, v6Only bool) Address {
	return Address{TCP: address, V6Only: v6Only && address.Addr() == netip.IPv6Unspecified()}
}

// LongestPath is the length of a Unix socket's path that fits sun_path on every system.
const LongestPath = 103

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

// SamePort reports whether two addresses differ in nothing but their IP address.
func (a Address) SamePort(b Address) bool {
	return a.Path == b.Path && a.UDP == b.UDP && a.TCP.Port() == b.TCP.Port()
}

// HeardBy reports whether the listeners together get every connection that a listener on a would.
func (a Address) HeardBy(listeners []Address) bool {
	heard := func(part Address) bool {
		return slices.ContainsFunc(listeners, func(listener Address) bool { return listener.Covers(part) })
	}
	v4, v6 := a, a
	v4.TCP = netip.AddrPortFrom(netip.IPv4Unspecified(), a.TCP.Port())
	v6.V6Only = true
	return heard(a) || a.DualStack() && heard(v4) && heard(v6)
}

// DualStack reports whether a listener on the address hears both IPv4 and IPv6.
func (a Address) DualStack() bool { return a.TCP.Addr() == netip.IPv6Unspecified() && !a.V6Only }

// Covers reports whether a listener on a would get every connection that a listener on b would.
func (a Address) Covers(b Address) bool {
	mine, theirs := a.TCP.Addr().Unmap(), b.TCP.Addr().Unmap()
	switch {
	case !a.SamePort(b):
		return false
	case a.DualStack() || b.DualStack():
		return a.DualStack()
	}
	return mine == theirs || mine.IsUnspecified() && mine.Is4() == theirs.Is4()
}

// Overlaps reports whether either address covers the other.
func (a Address) Overlaps(b Address) bool { return a.Covers(b) || b.Covers(a) }
