package instance

// protocol is what a process speaks on its $PORT, or empty. gpm sends it no request, so it knows only
// what the preload tells, and what a server says unasked on the test connection.
type protocol string

const (
	http1 protocol = "http1"
	h2c   protocol = "h2c"
	tls   protocol = "tls"
)

// greets recognizes HTTP/2's SETTINGS frame, and the alert with which TLS may meet an empty connection.
func greets(greeting []byte) protocol {
	switch {
	case len(greeting) < 4:
	case greeting[0] == 0 && greeting[3] == 4:
		return h2c
	case greeting[0] == 21 && greeting[1] == 3:
		return tls
	}
	return ""
}

// mismatch says why the proxy would answer every request for the process with 502.
func (i *Instance) mismatch() string {
	switch r, speaks := i.launch.Revision, i.sockets.speaks; {
	case !r.Proxied() || !r.ChecksAccept:
	case speaks == tls:
		return "speaks TLS, and the proxy speaks to it without; " +
			"have it serve plain HTTP and give gpm its tls_cert and tls_key, or start it without --proxy"
	case speaks == h2c && !r.Spec.ProxyHTTP2:
		return "speaks HTTP/2, and the proxy speaks HTTP/1 to it; add --proxy-http2"
	case speaks == http1 && r.Spec.ProxyHTTP2:
		return "speaks HTTP/1, and the proxy speaks HTTP/2 to it; give --proxy-http2=false"
	}
	return ""
}
