package instance

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/sockets/addr"
)

// Behind the proxy, a program whose port is fixed in its code gets a socket on its $PORT in the place of that one.

// standIn returns where the process listens in the place of an address, if that is not to be its own.
func (s *sockets) standIn(asked addr.Address) (_ addr.Address, replaced bool) {
	r, number := s.launch.Revision, asked.TCP.Port()
	fixed := []uint16{s.launch.StandIn, uint16(r.Spec.Port), r.Proxy.TCP.Port()}
	if s.found.PrivatePort == 0 || number == 0 || asked.UDP || !slices.Contains(fixed, number) {
		s.found.Clues.Obeyed = s.found.Clues.Obeyed || s.replaced && number == s.found.PrivatePort
		return asked, false
	}
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if asked.V6Only || asked.TCP.Addr() == netip.IPv6Loopback() {
		loopback = netip.IPv6Loopback()
	} else if asked.TCP.Addr().Is6() {
		loopback = netip.AddrFrom16(loopback.As16())
	}
	s.replaced = true
	return addr.Address{TCP: netip.AddrPortFrom(loopback, s.found.PrivatePort)}, true
}

// rest is the processor time that a tree had used at some moment.
type rest struct {
	since time.Time
	used  time.Duration
}

// fixedPort guesses the port that a process has in the place of $PORT.
// It may be a slow starter's port for metrics, so the process must have come to rest there.
func (i *Instance) fixedPort(e endpoints) uint16 {
	const span, most = 2 * time.Second, 40 * time.Millisecond
	r, seen := i.launch.Revision, &i.startup.rest
	ports := slices.CompactFunc(slices.DeleteFunc(e.fixed(), func(a addr.Address) bool {
		return a.UDP || a.Path != ""
	}), addr.Address.SamePort)
	known := r.Spec.Port != 0 || i.launch.StandIn != 0 || i.launch.ObeysPort || i.sockets.replaced ||
		slices.Contains(i.launch.Expected.Addresses, r.Proxy) || strings.Contains(strings.Join(r.Args, " "), "$PORT")
	if r.Sharing() != ipc.Proxy || i.found.Backend != "" || known || len(ports) != 1 {
		return 0
	} else if seen.since.IsZero() || i.clock.Reached(seen.since.Add(span)) {
		now := rest{since: i.clock.Now}
		for _, process := range i.sockets.tree() {
			now.used += process.CPUTime()
		}
		if !seen.since.IsZero() && now.used-seen.used < most {
			return ports[0].TCP.Port()
		}
		*seen = now
		i.clock.Reached(seen.since.Add(span)) // It sets the alarm.
	}
	return 0
}
