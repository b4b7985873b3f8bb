package hop

import (
	"bytes"
	"net/http"
	"sync/atomic"
)

// A request with both framings, or with chunks in HTTP/1.0, must be its connection's last (RFC 9112, 6.1):
// a proxy in front may disagree about where it ends. net/http removes the losing field without a word.

var sizedField, codedField = []byte("content-length:"), []byte("transfer-encoding:")

// framing counts the lines from a client that begin like those fields, and that no request has accounted for.
// It parses nothing, so a body or a pipelined request may end a connection that could have gone on.
type framing struct {
	sized, coded atomic.Int64
	line         []byte // the start of the last one
}

func (f *framing) scan(data []byte) {
	for line := range bytes.Lines(data) {
		had := len(f.line)
		f.line = append(f.line, line[:min(len(line), len(codedField)-had)]...)
		completes := func(field []byte) bool {
			return had < len(field) && len(f.line) >= len(field) && bytes.EqualFold(f.line[:len(field)], field)
		}
		if completes(sizedField) {
			f.sized.Add(1)
		} else if completes(codedField) {
			f.coded.Add(1)
		}
		if line[len(line)-1] == '\n' {
			f.line = f.line[:0]
		}
	}
}

// mayBeAmbiguous cannot look inside TLS.
func mayBeAmbiguous(r *http.Request) bool {
	if r.ProtoMajor > 1 {
		return false
	}
	seen, chunked := &clientOf(r).framing, r.ContentLength < 0
	if chunked {
		seen.coded.Add(-1)
	} else if r.Header["Content-Length"] != nil {
		seen.sized.Add(-1)
	}
	if r.ProtoMinor == 0 {
		return r.TLS != nil || seen.coded.Load() > 0
	}
	return chunked && (r.TLS != nil || seen.sized.Load() > 0)
}
