package proxy

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/ingress/proxy/internal/hop"
)

// longestHeld is the size up to which a canary's answer is known to be whole before it is passed on.
const longestHeld = 256 << 10

const plainText = "text/plain; charset=utf-8"

// exchange is one request's way through the proxy.
type exchange struct {
	*route
	request *http.Request
	call    *hop.Call
	began   time.Time
	id      string
	client  netip.Addr
	trusted bool // its peer is
	affinity
	refused  []*backend
	repeated bool // after the canary has failed it
	paused   time.Duration
	answered int // the status that the client got

	// These are of the last try.
	backend         *backend
	onCanary, drawn bool
	sent            time.Time
	status          int
	farewell        farewell
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routes := p.router.Load()
	e := &exchange{route: routes.find(r), request: r, call: hop.New(w, r), began: time.Now()}
	defer e.finish()
	// A GOAWAY turns streams away that are already on their way, so a proxy that has time leaves HTTP/2 alone.
	announceDrain := func() {
		if p.draining.Load() && (r.ProtoMajor == 1 || !p.replaced.Load()) {
			w.Header().Set("Connection", "close")
		}
	}
	announceDrain()
	if proof, asked := routes.challenges[r.URL.Path]; asked && strings.HasPrefix(r.URL.Path, "/") {
		e.refuse(http.StatusOK, plainText, proof)
		return
	} else if e.route == nil {
		e.turnAway(p.replaced.Load())
		return
	}
	if e.setForwarded(); e.AccessLog {
		e.identify()
		defer e.logAccess()
	}
	if e.TLS != nil && r.Header.Get("X-Forwarded-Proto") != "https" {
		e.redirect(w)
		return
	}
	e.affinity = e.findAffinity()
	defer e.site.pool.tally.count(e)
	if err := e.send(); err != nil {
		e.fail(w, err)
		return
	}
	header := e.call.Header()
	if e.setCookies(header); e.id != "" {
		header.Set(requestID, e.id)
	}
	if announceDrain(); e.call.Tunnels() { // It may have begun during the wait.
		header.Del("Connection")
		e.site.pool.tunnel(e)
	}
	e.relay()
}

// finish comes last, as a request is in flight until both bodies, or its tunnel, have ended.
func (e *exchange) finish() {
	if e.call.Close(); e.route != nil {
		e.site.pool.release(e)
	}
}

// send tries another backend only when one did not take the request, or when a canary has failed a safe one.
func (e *exchange) send() error {
	for pool := e.site.pool; ; pool.release(e) {
		if err := pool.acquire(e); err != nil {
			return err
		}
		e.sent = time.Now()
		answered := pool.tally.await(e)
		status, err := e.call.Send(&e.backend.host)
		if answered(); err == nil && !e.backend.known.Load() {
			e.backend.known.Store(true)
		}
		mayRepeat := e.onCanary && !e.repeated && e.call.IsSafe() && pool.hasFallback()
		if mayRepeat && err == nil {
			err = e.call.ReadAhead(longestHeld)
		}
		if e.status = status; err != nil {
			e.status = requests.Broken
		}
		switch {
		case errors.Is(err, hop.ErrNotTaken):
			e.refused = append(e.refused, e.backend)
		case mayRepeat && requests.Failed(e.status) && e.request.Context().Err() == nil:
			pool.tally.count(e)
			e.repeated = true
		default:
			return err
		}
	}
}

func (e *exchange) relay() {
	if e.answered = e.status; e.call.Relay() == nil {
		return
	}
	if e.request.Context().Err() == nil { // A server may break off for a client that has gone.
		e.status = requests.Broken
	}
	panic(http.ErrAbortHandler) // The client must not take the body for whole.
}

func (e *exchange) refuse(status int, kind, text string) {
	e.answered = status
	e.call.Refuse(status, kind, text)
}

// turnAway has a client ask again on a new connection, if this proxy's successor may have the app.
func (e *exchange) turnAway(replaced bool) {
	switch {
	case !replaced:
		e.refuse(http.StatusNotFound, plainText, "gpm: no app has this host and path\n")
	case e.request.ProtoMajor > 1:
		e.refuse(http.StatusMisdirectedRequest, plainText, "gpm: ask again on a new connection\n")
	default:
		panic(http.ErrAbortHandler)
	}
}

// redirect keeps the method and the body of a request that has them.
func (e *exchange) redirect(w http.ResponseWriter) {
	r, status := e.request, http.StatusPermanentRedirect
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		status = http.StatusMovedPermanently
	}
	authority := strings.TrimSuffix(net.JoinHostPort(hostname(r.Host), strconv.Itoa(int(e.TLS.Port))), ":443")
	target := r.RequestURI
	if !strings.HasPrefix(target, "/") {
		target = "/" + strings.TrimLeft(r.URL.RequestURI(), "/*")
	}
	w.Header().Set("Location", "https://"+authority+target)
	e.refuse(status, plainText, "gpm: this site is on HTTPS\n")
}

func (e *exchange) fail(w http.ResponseWriter, err error) {
	status, text := http.StatusBadGateway, "the instance gave no answer"
	switch {
	case errors.Is(err, errNoBackend), errors.Is(err, errPaused), errors.Is(err, errCrowded):
		status, text = http.StatusServiceUnavailable, err.Error()
		e.status = status
	case errors.Is(err, hop.ErrBadBody):
		status, text = http.StatusBadRequest, err.Error()
		e.status = status
	}
	if pause := e.site.pool.settings().Pause; pause != nil && status == http.StatusServiceUnavailable {
		if w.Header().Set("Retry-After", "10"); pause.Page != "" {
			e.refuse(status, "text/html; charset=utf-8", pause.Page)
			return
		}
	} else if r := e.request; r.Context().Err() == nil && !e.Stopped { // A client that has gone is no fault.
		e.site.journal.printf("proxy: %d for %.32s %+.2048q: %+.512q", status, r.Method, r.URL.Path, err.Error())
		if b := e.backend; status == http.StatusBadGateway && b != nil && b.known.CompareAndSwap(false, true) {
			e.site.journal.printf("proxy: that instance has never answered; it must speak HTTP/1 without TLS, " +
				"or with proxy_http2, HTTP/2 without TLS")
		}
	}
	e.refuse(status, plainText, "gpm: "+text+"\n")
}
