package proxy

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"gpm/supervisor/internal/ingress/proxy/internal/hop"
)

// setForwarded tells the app who asks, and for what.
// It keeps the peer's forwarding headers only if the peer is trusted.
func (e *exchange) setForwarded() {
	r := e.request
	header := e.request.Header
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	onUnixSocket := err != nil
	e.trusted = onUnixSocket || e.trusts(peer.Addr())
	if !e.trusted {
		maps.DeleteFunc(header, hop.IsForwarding)
	}
	chain := header["X-Forwarded-For"]
	e.client = peer.Addr().Unmap()
	if e.trusted && chain != nil {
		e.followChain(strings.Join(chain, ","))
	}
	if !onUnixSocket {
		header["X-Forwarded-For"] = []string{strings.Join(append(chain, peer.Addr().Unmap().String()), ", ")}
	}
	if header["X-Forwarded-Host"] == nil {
		header["X-Forwarded-Host"] = []string{r.Host}
	}
	if r.TLS != nil {
		header["X-Forwarded-Proto"] = []string{"https"}
	} else if header["X-Forwarded-Proto"] == nil {
		header["X-Forwarded-Proto"] = []string{"http"}
	}
}

func (e *exchange) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(e.Trusted, func(network netip.Prefix) bool { return network.Contains(address.Unmap()) })
}

// followChain finds the client: the last address in X-Forwarded-For that is not a trusted proxy's.
// The client may have made up any earlier address.
func (e *exchange) followChain(chain string) {
	for _, item := range slices.Backward(strings.Split(chain, ",")) {
		address, err := netip.ParseAddr(strings.TrimSpace(item))
		if withPort, noPort := netip.ParseAddrPort(strings.TrimSpace(item)); noPort == nil {
			address = withPort.Addr()
		} else if err != nil {
			return
		}
		e.client = address.Unmap()
		if !e.trusts(address) {
			return
		}
	}
}
