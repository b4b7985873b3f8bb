package hop

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// sendStream is Send for a server that speaks HTTP/2.
func (c *Call) sendStream(host *Host) (int, error) {
	ctx := c.r.Context()
	if c.r.ProtoMajor == 1 { // Its EOF may be a half-close.
		ctx = context.WithoutCancel(ctx)
	}
	if c.withheld { // The transport does not wait to be asked.
		c.inform(http.StatusContinue, nil)
	}
	out := c.r.WithContext(ctx)
	out.RequestURI, out.Close, out.Header = "", false, c.r.Header.Clone()
	out.URL = &url.URL{Scheme: "http", Host: host.Address, Path: c.r.URL.Path, RawPath: c.r.URL.RawPath}
	if target := c.r.RequestURI; strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "//") {
		out.URL.Opaque = target // It goes out as it is.
	} else {
		out.URL.RawQuery = c.r.URL.RawQuery
	}
	for _, name := range []string{"Connection", "Upgrade", "Transfer-Encoding", "Trailer"} {
		delete(out.Header, name)
	}
	if out.Header["User-Agent"] == nil {
		out.Header["User-Agent"] = nil // or net/http would add its own
	}
	if out.Body = nil; c.hasBody() {
		out.Body = io.NopCloser(c.r.Body) // A failed dial must not close it.
	}
	response, err := host.transport().RoundTrip(out) //nolint:bodyclose // hangUp does.
	if err != nil {
		return 0, err
	}
	c.response = response
	return response.StatusCode, nil
}

// transport repeats only a stream that the server has said it did not process.
func (h *Host) transport() *http.Transport {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.streams == nil {
		h.streams = &http.Transport{Protocols: new(http.Protocols), DisableCompression: true, DialContext: dialStreams}
		h.streams.Protocols.SetUnencryptedHTTP2(true)
	}
	return h.streams
}

func dialStreams(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, errors.Join(ErrNotTaken, err)
	}
	return conn, nil
}
