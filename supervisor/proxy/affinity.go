package proxy

import (
	"math/rand/v2"
	"net/http"
	"strconv"

	"gpm/supervisor/internal/channel"
)

const lotSuffix = "_lot"

// affinity is where a client belongs: one cookie keeps it on its instance, and a second on its side of a canary.
type affinity struct {
	label  string // of the backend that the cookie names
	lot    int    // from 0 to 99; the canary gets those below its percentage
	hasLot bool   // from a cookie
}

func affinityOf(r *http.Request, routing *channel.Routing) affinity {
	a := affinity{lot: rand.N(100)}
	if routing.Cookie == "" {
		return a
	}
	if cookie, err := r.Cookie(routing.Cookie); err == nil {
		a.label = cookie.Value
	}
	if cookie, err := r.Cookie(routing.Cookie + lotSuffix); err == nil {
		if lot, err := strconv.ParseUint(cookie.Value, 10, 8); err == nil && lot < 100 {
			a.lot, a.hasLot = int(lot), true
		}
	}
	return a
}

func (e *exchange) setCookies(header http.Header) {
	if e.routing.Cookie == "" {
		return
	}
	set := func(name, value string) {
		cookie := http.Cookie{Name: name, Value: value, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
		header.Add("Set-Cookie", cookie.String())
	}
	if e.label != e.backend.label {
		set(e.routing.Cookie, e.backend.label)
	}
	if e.routing.Percent > 0 && !e.hasLot {
		set(e.routing.Cookie+lotSuffix, strconv.Itoa(e.lot))
	}
}
