package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	keyHeader     = "Gpm-Key"
	sessionLength = 30 * 24 * time.Hour

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

// guard decides who is answered. The token buys a cookie and a key, and a new token voids both.
//
// A browser sends a cookie to every port of its host, and so to the apps. The cookie therefore opens only the
// empty shell and its assets. All else needs the key too, which is in storage that only the page's origin reads.
type guard struct {
	settings
	cookieName, cookie, key string
}

func newGuard(s settings) guard {
	derive := func(purpose string) string {
		mac := hmac.New(sha256.New, []byte(s.Token))
		mac.Write([]byte(purpose))
		return hex.EncodeToString(mac.Sum(nil))
	}
	// Tunnels to several daemons share one host, so each has a cookie of its own.
	return guard{settings: s, cookieName: "gpm-" + derive("name")[:8], cookie: derive("cookie"), key: derive("key")}
}

// matches is never true without a token, as in a file that has been edited by hand.
func (g guard) matches(given, secret string) bool {
	return g.Token != "" && subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

func (g guard) hasToken(r *http.Request) bool {
	return r.URL.Path == "/" && g.matches(r.URL.Query().Get("token"), g.Token)
}

// hasCookie looks at all of that name, as an app can set one too.
func (g guard) hasCookie(r *http.Request) bool {
	isOurs := func(c *http.Cookie) bool { return g.matches(c.Value, g.cookie) }
	return slices.ContainsFunc(r.CookiesNamed(g.cookieName), isOurs)
}

// admit stands before every route.
func (g guard) admit(routes http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		switch host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: r.Host}).Hostname()), "."); {
		case !g.hasCookie(r) && !g.hasToken(r):
			unauthorized(w)
		case !isOwn(host, r) && !slices.Contains(g.Hosts, host):
			const foreign = "The page does not answer to %q. If that name is yours, give it to `gpm web --host`."
			http.Error(w, fmt.Sprintf(foreign, host), http.StatusForbidden)
		default:
			routes.ServeHTTP(w, r)
		}
	}
}

func unauthorized(w http.ResponseWriter) {
	w.Header().Set("Connection", "close") // A stranger keeps none of the few connections.
	http.Error(w, "Unauthorized. Open the link that has the token.", http.StatusUnauthorized)
}

// isOwn is true of the hosts that no stranger's DNS can lead here. The port is free, as a tunnel has its own.
func isOwn(host string, r *http.Request) bool {
	ip, err := netip.ParseAddr(host)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return host == "localhost" || err == nil && (ip.IsLoopback() || ip == local.AddrPort().Addr().Unmap())
}

// signIn returns the key if the request has the token, and sets the cookie.
func (g guard) signIn(w http.ResponseWriter, r *http.Request) (key string) {
	if !g.hasToken(r) {
		return ""
	}
	http.SetCookie(w, &http.Cookie{
		Name: g.cookieName, Value: g.cookie, MaxAge: int(sessionLength.Seconds()), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // A link in a chat may open the shell.
		Secure:   r.Header.Get("X-Forwarded-Proto") == "https",
	})
	return g.key
}

// reading stands before each route that tells of the apps.
func (g guard) reading(route http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if g.matches(r.Header.Get(keyHeader), g.key) {
			route(w, r)
		} else {
			unauthorized(w)
		}
	}
}

// changing stands before each that commands them.
func (g guard) changing(route http.HandlerFunc) http.HandlerFunc {
	return g.reading(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Origin") == "" || new(http.CrossOriginProtection).Check(r) != nil:
			http.Error(w, "A change must come from the page itself.", http.StatusForbidden)
		case g.ReadOnly:
			http.Error(w, "The page is read-only; `gpm web --read-only=false` allows changes.", http.StatusForbidden)
		default:
			route(w, r)
		}
	})
}
