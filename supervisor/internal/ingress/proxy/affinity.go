package proxy

import (
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"strconv"
)

const lotSuffix = "_lot"

// affinity is where a client belongs: one cookie keeps the client on its instance,
// and a second cookie keeps the client on its side of a canary.
type affinity struct {
	label  string // of the backend that the cookie names
	lot    int    // from 0 to 99; the canary gets the lots below its percentage
	hasLot bool   // the lot has come from a cookie
	hash   uint64 // of the client's address, if the address picks the instance
}

func (e *exchange) findAffinity() affinity {
	r := e.request
	a := affinity{lot: rand.N(100)}
	if e.ByAddress && e.client.IsValid() {
		a.hash = mix(uint64(crc32.ChecksumIEEE(e.client.AsSlice())) + 1)
		a.lot = int(a.hash % 100)
	}
	if e.Cookie == "" {
		return a
	}
	if cookie, err := r.Cookie(e.Cookie); err == nil {
		a.label = cookie.Value
	}
	if cookie, err := r.Cookie(e.Cookie + lotSuffix); err == nil {
		if lot, err := strconv.ParseUint(cookie.Value, 10, 8); err == nil && lot < 100 {
			a.lot = int(lot)
			a.hasLot = true
		}
	}
	return a
}

func (e *exchange) setCookies(header http.Header) {
	if e.Cookie == "" {
		return
	}
	set := func(name, value string) {
		cookie := http.Cookie{Name: name, Value: value, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
		header.Add("Set-Cookie", cookie.String())
	}
	if e.label != e.backend.label {
		set(e.Cookie, e.backend.label)
	}
	if e.Percent > 0 && !e.hasLot {
		set(e.Cookie+lotSuffix, strconv.Itoa(e.lot))
	}
}

// prefers reports whether b suits the client better than other. Where the address decides, it uses rendezvous hashing:
// when an instance goes, only the clients of that instance move.
func (a *affinity) prefers(b, other *backend) bool {
	if a.hash == 0 {
		return b.inFlight < other.inFlight
	}
	return mix(a.hash+uint64(b.Index)) > mix(a.hash+uint64(other.Index))
}

// mix is the finaliser of SplitMix64. It has no seed, so every proxy picks the same instance.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
