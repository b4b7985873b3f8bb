package proxy

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"gpm/supervisor/internal/ingress/proxy/internal/hop"
)

// setForwarded tells the app who asks, and for what. It keeps what an earlier proxy has said only if that is trusted.
func (e *exchange) setForwarded() {
	r, header := e.request, e.request.Header
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	onUnixSocket := err != nil
	if e.trusted = onUnixSocket || e.trusts(peer.Addr()); !e.trusted {
		maps.DeleteFunc(header, hop.IsForwarding)
	}
	chain := header["X-Forwarded-For"]
	if e.client = peer.Addr().Unmap(); e.trusted && chain != nil {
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

// followChain takes for the client the last address that is no trusted proxy's. What is before that is its own word.
func (e *exchange) followChain(chain string) {
	for _, item := range slices.Backward(strings.Split(chain, ",")) {
		address, err := netip.ParseAddr(strings.TrimSpace(item))
		if withPort, noPort := netip.ParseAddrPort(strings.TrimSpace(item)); noPort == nil {
			address = withPort.Addr()
		} else if err != nil {
			return
		}
		if e.client = address.Unmap(); !e.trusts(address) {
			return
		}
	}
}
