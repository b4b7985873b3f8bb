package proxy

import (
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/requests"
)

// exchange is one request's way through the proxy.
type exchange struct {
	began    time.Time
	routing  *channel.Routing
	label    string // of the backend that the client's cookie names
	lot      int    // from 0 to 99; the canary gets those below its percentage
	hasLot   bool   // from a cookie
	client   string
	refused  []*backend
	repeated bool // after the canary has failed it

	// These are of the last try.
	backend         *backend
	onCanary, drawn bool
	sent            time.Time
	status          int
}

const lotSuffix = "_lot"

type exchangeKey struct{}

func exchangeOf(r *http.Request) *exchange {
	e, _ := r.Context().Value(exchangeKey{}).(*exchange)
	return e
}

func (p *proxy) handler() http.Handler {
	forward := &httputil.ReverseProxy{
		Rewrite: rewrite, Transport: p.pool, ModifyResponse: p.amend,
		ErrorHandler: fail, BufferPool: new(buffers),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := &exchange{began: time.Now(), routing: p.pool.settings(), client: r.RemoteAddr}
		e.drawLot(r)
		if cookie, err := r.Cookie(e.routing.Cookie); err == nil {
			e.label = cookie.Value
		}
		whole := false
		defer func() { // It is in flight until its body, or its upgraded connection, has ended.
			if !whole && r.Context().Err() == nil { // ReverseProxy has panicked over a body that broke off.
				e.status = requests.Broken
			}
			if p.pool.tally.count(e, r); e.backend != nil {
				p.pool.release(e.backend)
			}
		}()
		w.Header()["Content-Type"] = nil // or one would be guessed where the app gives none
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 has it.
		}
		forward.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e)))
		whole = true
	})
}

// drawLot keeps a sticky client on its side, by a second cookie.
func (e *exchange) drawLot(r *http.Request) {
	if e.lot = rand.N(100); e.routing.Percent == 0 || e.routing.Cookie == "" {
		return
	}
	if cookie, err := r.Cookie(e.routing.Cookie + lotSuffix); err == nil {
		if lot, err := strconv.ParseUint(cookie.Value, 10, 8); err == nil && lot < 100 {
			e.lot, e.hasLot = int(lot), true
		}
	}
}

func rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", "localhost", r.In.URL.RawQuery
	peer, err := netip.ParseAddrPort(r.In.RemoteAddr)
	onUnixSocket := err != nil
	trusted := onUnixSocket || slices.ContainsFunc(exchangeOf(r.In).routing.Trusted, func(network netip.Prefix) bool {
		return network.Contains(peer.Addr().Unmap())
	})
	keep := func(names ...string) {
		for _, name := range names {
			if values := r.In.Header[name]; trusted && values != nil {
				r.Out.Header[name] = values
			}
		}
	}
	for name := range r.Out.Header {
		if !trusted && (strings.HasPrefix(name, "X-Forwarded-") || name == "X-Real-Ip") {
			delete(r.Out.Header, name)
		}
	}
	keep("X-Forwarded-For")
	r.SetXForwarded()
	keep("X-Forwarded-Host", "X-Forwarded-Proto", "Forwarded")
	if onUnixSocket { // It has no address to add.
		keep("X-Forwarded-For")
	}
}

func (p *proxy) amend(response *http.Response) error {
	e := exchangeOf(response.Request)
	setCookie := func(name, value string) {
		cookie := http.Cookie{Name: name, Value: value, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
		response.Header.Add("Set-Cookie", cookie.String())
	}
	if e.routing.Cookie != "" && e.label != e.backend.label {
		setCookie(e.routing.Cookie, e.backend.label)
	}
	if e.routing.Cookie != "" && e.routing.Percent > 0 && !e.hasLot {
		setCookie(e.routing.Cookie+lotSuffix, strconv.Itoa(e.lot))
	}
	if p.draining.Load() && response.StatusCode != http.StatusSwitchingProtocols {
		response.Header.Set("Connection", "close")
	}
	return nil
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	status, text := http.StatusBadGateway, "the instance gave no answer"
	if errors.Is(err, errNoBackend) {
		status, text = http.StatusServiceUnavailable, err.Error()
		exchangeOf(r).status = status
	}
	if r.Context().Err() == nil { // A client that has gone is no fault.
		log.Printf("%d for %s %q: %v", status, r.Method, r.URL.Path, err)
	}
	w.Header().Set("Connection", "close")
	http.Error(w, "gpm: "+text, status)
}

const bufferSize = 32 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, reused := b.pool.Get().(*[bufferSize]byte); reused {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
