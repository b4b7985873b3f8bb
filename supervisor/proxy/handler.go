package proxy

import (
	"errors"
	"log"
	"net/http"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/requests"
	"gpm/supervisor/proxy/internal/hop"
)

// longestHeld is the size up to which a canary's answer is known to be whole before it is passed on.
const longestHeld = 256 << 10

// exchange is one request's way through the proxy.
type exchange struct {
	request *http.Request
	began   time.Time
	routing *channel.Routing
	affinity
	refused  []*backend
	repeated bool // after the canary has failed it

	// These are of the last try.
	backend         *backend
	onCanary, drawn bool
	sent            time.Time
	status          int
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e := &exchange{request: r, began: time.Now(), routing: p.pool.settings()}
	e.affinity = affinityOf(r, e.routing)
	defer p.pool.release(e) // It is in flight until both bodies, or its tunnel, have ended.
	call := hop.New(w, r)
	defer call.Close()
	defer p.pool.tally.count(e)

	setForwarded(r, e.routing.Trusted)
	if err := p.send(e, call); err != nil {
		fail(w, e, err)
		return
	}
	header := call.Header()
	e.setCookies(header)
	if p.draining.Load() && !call.Tunnels() {
		header.Set("Connection", "close")
	}
	if call.Relay() != nil {
		if r.Context().Err() == nil { // A server may break off for a client that has gone.
			e.status = requests.Broken
		}
		panic(http.ErrAbortHandler) // The client must not take the body for whole.
	}
}

// send tries another backend only when one did not take the request, or when a canary has failed a safe one.
func (p *proxy) send(e *exchange, call *hop.Call) error {
	for {
		if err := p.pool.acquire(e); err != nil {
			return err
		}
		e.sent = time.Now()
		answered := p.pool.tally.await(e)
		status, err := call.Send(&e.backend.host)
		answered()
		mayRepeat := e.onCanary && !e.repeated && call.IsSafe() && p.pool.hasFallback()
		if mayRepeat && err == nil {
			err = call.ReadAhead(longestHeld)
		}
		if e.status = status; err != nil {
			e.status = requests.Broken
		}
		switch {
		case errors.Is(err, hop.ErrNotTaken):
			e.refused = append(e.refused, e.backend)
		case mayRepeat && requests.Failed(e.status) && e.request.Context().Err() == nil:
			p.pool.tally.count(e)
			e.repeated = true
		default:
			return err
		}
		p.pool.release(e)
	}
}

func fail(w http.ResponseWriter, e *exchange, err error) {
	status, text := http.StatusBadGateway, "the instance gave no answer"
	switch {
	case errors.Is(err, errNoBackend):
		status, text = http.StatusServiceUnavailable, err.Error()
		e.status = status
	case errors.Is(err, hop.ErrBadBody):
		status, text = http.StatusBadRequest, err.Error()
		e.status = status
	}
	if r := e.request; r.Context().Err() == nil { // A client that has gone is no fault.
		log.Printf("%d for %s %q: %v", status, r.Method, r.URL.Path, err)
	}
	w.Header().Set("Connection", "close")
	http.Error(w, "gpm: "+text, status)
}
