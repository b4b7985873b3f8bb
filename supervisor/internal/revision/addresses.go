package revision

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
)

// Socket is one that the app is started with.
type Socket struct {
	Name    string       `json:"Name"` // for LISTEN_FDNAMES
	Address port.Address `json:"Address"`
}

// mostSockets leaves room in the one message that takes a process's descriptors to the keeper.
const mostSockets = 128

func (r *Revision) readListen() error {
	if len(r.Spec.Listen) > mostSockets {
		err := fmt.Errorf("it has more than %d addresses; split them among several apps", mostSockets)
		return &ipc.KeyError{Key: "listen", Err: err}
	}
	unfit := func(c rune) bool { return c == ':' || c < ' ' || c >= unicode.MaxASCII }
	for _, item := range r.Spec.Listen {
		name, text, named := strings.Cut(item, "=")
		if !named || name == "" || strings.ContainsFunc(name, unfit) {
			name, text = "unknown", item // as the protocol calls a socket without a name
		}
		address, err := port.ParseAddress(text, r.Spec.Cwd)
		if err == nil && slices.ContainsFunc(r.Sockets, func(s Socket) bool { return s.Address == address }) {
			err = fmt.Errorf("%s is in it twice; remove one", address)
		}
		if err != nil {
			return &ipc.KeyError{Key: "listen", Err: err}
		}
		r.Sockets = append(r.Sockets, Socket{name, address})
	}
	return nil
}

func (r *Revision) readProxy() (err error) {
	if r.Spec.Proxy == "" {
		return nil
	}
	if r.Proxy, err = port.ParseAddress(r.Spec.Proxy, r.Spec.Cwd); err != nil {
		return &ipc.KeyError{Key: "proxy", Err: err}
	}
	trusted := r.Spec.TrustedProxies
	if len(trusted) == 0 {
		trusted = ipc.List{"127.0.0.0/8", "::1"}
	}
	for _, item := range trusted {
		network, err := netip.ParsePrefix(item)
		if ip, single := netip.ParseAddr(item); single == nil {
			network = netip.PrefixFrom(ip, ip.BitLen())
		} else if err != nil && !strings.EqualFold(item, "none") {
			fault := fmt.Errorf("%q is not an address; write it as 10.0.0.5 or 10.0.0.0/8, or none", item)
			return &ipc.KeyError{Key: "trusted_proxies", Err: fault}
		}
		r.Trusted = append(r.Trusted, network) // That of none contains no address.
	}
	return nil
}

// OfProxy is what a proxy runs: gpm itself, as a program that is started with its socket open.
func OfProxy(address port.Address, args ...string) *Revision {
	return &Revision{Cwd: "/", Args: args, Sockets: []Socket{{"proxy", address}}}
}

// HeldToPort reports whether an instance must listen on its port key. In a PM2 file, that only sets PORT.
func (r *Revision) HeldToPort() bool {
	return r.Spec.Port != 0 && !r.Proxied() && !r.isFromPM2File()
}

func (r *Revision) isFromPM2File() bool {
	return r.File != "" && !strings.EqualFold(filepath.Ext(r.File), ".toml")
}

// ProofTime is how long a newcomer must stay up before a command takes it for good.
// To PM2, min_uptime only tells a crash loop apart, so its files often give minutes.
func (r *Revision) ProofTime() time.Duration {
	const longestFromPM2 = 7 * time.Second
	if r.isFromPM2File() {
		return min(time.Duration(r.Spec.MinUptime), longestFromPM2)
	}
	return time.Duration(r.Spec.MinUptime)
}

// PortAt is the $PORT of the instance at an index, or 0 if it has none.
func (r *Revision) PortAt(index int) uint16 {
	number, _ := strconv.ParseUint(r.Env.With(r.Identity(0, index))["PORT"], 10, 16)
	return uint16(number)
}
