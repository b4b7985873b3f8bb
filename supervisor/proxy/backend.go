package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/requests"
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

	// These are under the pool's lock.
	inFlight int
	canary   bool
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

// RoundTrip tries another backend only when no connection was made, or when a canary has failed a safe request.
func (p *pool) RoundTrip(request *http.Request) (*http.Response, error) {
	e := exchangeOf(request)
	safe := request.Body == nil && (request.Method == http.MethodGet || request.Method == http.MethodHead)
	sendOnce(request)
	for {
		b, err := p.acquire(request.Context(), e)
		if err != nil {
			return nil, err
		}
		e.backend, e.sent = b, time.Now()
		answered := p.tally.await(e)
		response, err := b.transport.RoundTrip(request)
		answered()
		mayRepeat := safe && e.onCanary && !e.repeated && p.hasFallback()
		if mayRepeat && err == nil {
			err = readAhead(response)
		}
		if e.status = requests.Broken; err == nil {
			e.status = response.StatusCode
		}
		switch {
		case errors.Is(err, errUnreached):
			e.refused = append(e.refused, b)
		case mayRepeat && requests.Failed(e.status) && request.Context().Err() == nil:
			if p.tally.count(e, request); err == nil {
				response.Body.Close()
			}
			e.repeated = true
		default:
			return response, err
		}
		e.backend = nil
		p.release(b)
	}
}

// readAhead finds out whether a short body is whole, before the client has any of it.
func readAhead(response *http.Response) error {
	const longest = 256 << 10
	if response.ContentLength <= 0 || response.ContentLength > longest {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return err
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
