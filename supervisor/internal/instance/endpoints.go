package instance

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/model/readiness"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

// endpoints is where a process listens at one moment. It is plain data.
type endpoints struct {
	launch  *model.Launch
	leases  []port.Lease
	bound   []addr.Address // on sockets of its own
	private uint16         // its $PORT behind a proxy
	// hidden is set if the process has said that it listens. gpm may be unable to see where,
	// as a process with capabilities hides its descriptors.
	hidden bool
}

func (e endpoints) all() []addr.Address {
	addresses := slices.Clone(e.bound)
	for _, lease := range e.leases {
		if lease.Listening && !slices.Contains(addresses, lease.Address) {
			addresses = append(addresses, lease.Address)
		}
	}
	slices.SortFunc(addresses, func(a, b addr.Address) int {
		return cmp.Or(cmp.Compare(a.TCP.Port(), b.TCP.Port()), cmp.Compare(a.String(), b.String()))
	})
	return addresses
}

func (e endpoints) any() bool { return e.hidden || len(e.all()) > 0 }

// fixed lists the addresses without the ports that the kernel may have chosen, as the next run gets others.
func (e endpoints) fixed() []addr.Address {
	return slices.DeleteFunc(e.all(), func(address addr.Address) bool {
		switch number := address.TCP.Port(); {
		case !slices.Contains(e.bound, address) || slices.Contains(e.launch.Expected.Addresses, address):
			return false
		case e.private != 0 && port.IsPrivate(number): // A private port other than $PORT is derived from $PORT.
			return number != e.private
		default:
			return port.IsEphemeral(number) && !readiness.InputsOf(e.launch.Revision).Name(address, e.launch.Index)
		}
	})
}

// own lists the fixed addresses that the process has bound without gpm.
func (e endpoints) own() []addr.Address {
	return slices.DeleteFunc(e.fixed(), func(address addr.Address) bool {
		return !slices.Contains(e.bound, address) || address.TCP.Port() == e.private
	})
}

// public puts the proxy's address in the place of the private port.
func (e endpoints) public(addresses []addr.Address) []addr.Address {
	for i, address := range addresses {
		if e.private != 0 && address.TCP.Port() == e.private {
			addresses[i] = e.launch.Revision.Proxy
		}
	}
	return slices.Compact(addresses)
}

// backend is where the proxy reaches the process, if it listens on its private port.
func (e endpoints) backend() (dialable string) {
	if i := slices.IndexFunc(e.bound, onPort(e.private)); i >= 0 && e.private != 0 {
		_, dialable = e.bound[i].Dialable()
	}
	return dialable
}

func onPort(number uint16) func(addr.Address) bool {
	return func(address addr.Address) bool { return address.Path == "" && address.TCP.Port() == number }
}

// judge compares where the process listens with where it should listen.
func (e endpoints) judge() readiness.Verdict { return e.launch.Expected.Judge(e.public(e.all())) }

// checked is the address for a health check: the port that the check or $PORT names, or else the lowest.
func (e endpoints) checked() (addr.Address, bool) {
	addresses, named := slices.DeleteFunc(e.all(), addr.Address.IsUDP), e.launch.Revision.Health.Port
	if len(addresses) == 0 && e.hidden && named != 0 {
		address, err := port.ParseAddress(strconv.Itoa(int(named)), "")
		return address, err == nil
	}
	isTCP := func(address addr.Address) bool { return address.Path == "" }
	for _, fits := range []func(addr.Address) bool{onPort(named), onPort(e.private), isTCP} {
		if i := slices.IndexFunc(addresses, fits); i >= 0 {
			return addresses[i], true
		}
	}
	if len(addresses) == 0 {
		return addr.Address{}, false
	}
	return addresses[0], true
}

// lacking says what is missing, and where the process listens instead.
func (e endpoints) lacking() string {
	if has := e.public(e.all()); len(has) > 0 {
		return fmt.Sprintf("it listens on %s, and not on %s", events.Join(has), e.judge().Lacks())
	}
	return "it listens on no port, and must on " + e.judge().Lacks()
}

// remedy returns "; " and what to do about a process that has failed for want of an address, or else "".
func (e endpoints) remedy() string {
	const slow = "; raise listen_timeout if it is slow"
	const onPurpose = slow + "; if its ports have changed on purpose, "
	switch v, expected := e.judge(), e.launch.Expected; {
	case v.Complete() && e.any(): // The process has failed for another cause.
		return ""
	case v.MissingPort != 0 && len(v.Missing) == 0:
		return slow + ", or correct --port"
	case v.MissingPort != 0:
		return onPurpose + "give the new one with --port"
	case expected.Policy == readiness.All && len(v.Missing) < len(expected.Addresses):
		return onPurpose + "add --accept-ports, or use `gpm restart --accept-ports`"
	case expected.Policy == readiness.All && e.any():
		return onPurpose + "add --accept-ports, which moves it without a gap"
	case !v.Complete() || !e.any() && e.launch.Need > 0 && e.private == 0:
		return onPurpose + "use `gpm restart --accept-ports`"
	}
	return ""
}

func mayBindItself(launch *model.Launch, found *model.Findings) bool {
	return found.BindsItself || len(found.Bound) > 0 || launch.Revision.MayBindItself()
}
