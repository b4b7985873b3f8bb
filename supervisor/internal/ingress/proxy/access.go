package proxy

import (
	"crypto/rand"
	"time"
)

const requestID = "X-Request-Id"

// identify gives the request an id, unless a trusted proxy has given one.
func (e *exchange) identify() {
	const longestID = 128
	e.id = e.request.Header.Get(requestID)
	if e.id == "" || len(e.id) > longestID || !e.trusted {
		e.id = rand.Text()
	}
	e.request.Header.Set(requestID, e.id)
}

// logAccess writes a line of logfmt.
func (e *exchange) logAccess() {
	const format = "access id=%+q client=%s host=%+.256q method=%+.32q target=%+.2048q protocol=%s " +
		"status=%d bytes=%d ms=%.1f instance=%s referer=%+.512q agent=%+.512q"
	r := e.request
	instance := "-"
	client := "-"
	if e.backend != nil {
		instance = e.backend.label
	}
	if e.client.IsValid() {
		client = e.client.WithZone("").String()
	}
	took := float64(time.Since(e.began)) / float64(time.Millisecond)
	e.app.appLog.printf(format, e.id, client, r.Host, r.Method, r.RequestURI, r.Proto,
		e.answered, e.call.Relayed(), took, instance, r.Referer(), r.UserAgent())
}
