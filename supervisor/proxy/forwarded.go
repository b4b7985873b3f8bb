package proxy

import (
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// setForwarded tells the app who asks, and for what. It keeps what an earlier proxy has said only if that is trusted.
func setForwarded(r *http.Request, trusted []netip.Prefix) {
	header := r.Header
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil { // A Unix socket's has no address, and is trusted.
		holdsPeer := func(network netip.Prefix) bool { return network.Contains(peer.Addr().Unmap()) }
		if !slices.ContainsFunc(trusted, holdsPeer) {
			maps.DeleteFunc(header, isForwarding)
		}
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		header["X-Forwarded-For"] = []string{strings.Join(append(header["X-Forwarded-For"], address), ", ")}
	}
	if header["X-Forwarded-Host"] == nil {
		header["X-Forwarded-Host"] = []string{r.Host}
	}
	if header["X-Forwarded-Proto"] == nil {
		header["X-Forwarded-Proto"] = []string{"http"}
	}
}

func isForwarding(name string, _ []string) bool {
	return strings.HasPrefix(name, "X-Forwarded-") || name == "X-Real-Ip" || name == "Forwarded"
}
