package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"gpm/supervisor/internal/channel"
)

const (
	dialTimeout = 3 * time.Second
	// A request is lost if the server closes an idle connection just as it is sent.
	// So the proxy closes first: gunicorn, the least patient, waits 2 s.
	backendIdleTimeout = time.Second
	mostIdle           = 1024
)

var errUnreached = errors.New("cannot connect")

type backend struct {
	channel.Backend
	label     string // in the cookie; it is the index, so it outlasts a reload
	transport *http.Transport
	weight    int
	inFlight  int // under the pool's lock
}

func newBackend(route channel.Backend) *backend {
	dialer := net.Dialer{Timeout: dialTimeout}
	return &backend{Backend: route, label: strconv.Itoa(route.Index), transport: &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, route.Address)
			if err != nil {
				return nil, errors.Join(errUnreached, err)
			}
			return conn, nil
		},
		MaxIdleConnsPerHost: mostIdle, IdleConnTimeout: backendIdleTimeout, DisableCompression: true,
	}}
}

// RoundTrip tries another backend only when no connection was made.
func (p *pool) RoundTrip(request *http.Request) (*http.Response, error) {
	e := exchangeOf(request)
	sendOnce(request)
	for {
		b, err := p.acquire(request.Context(), e)
		if err != nil {
			return nil, err
		}
		response, err := b.transport.RoundTrip(request)
		if !errors.Is(err, errUnreached) {
			e.backend = b
			return response, err
		}
		p.release(b)
		e.refused = append(e.refused, b)
	}
}

// sendOnce keeps the transport from repeating a request that may be what ended an
// instance. It repeats none that has a body, and an empty one adds nothing on the wire.
func sendOnce(request *http.Request) {
	switch {
	case request.Body != nil: // A failed dial must not close it.
		request.Body = io.NopCloser(request.Body)
	case request.Method != http.MethodPost && request.Method != http.MethodPut && request.Method != http.MethodPatch:
		request.Body, request.TransferEncoding = io.NopCloser(strings.NewReader("")), []string{"identity"}
	}
}
