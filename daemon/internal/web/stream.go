package web

import (
	"encoding/json"
	"net/http"
	"time"
)

const (
	// mostStreams leaves most of the page's connections free for views.
	mostStreams = 24
	// lineTimeout disconnects a client that takes longer to accept one line.
	lineTimeout = 30 * time.Second
)

// stream is a response of JSON lines that may stay open for any time.
type stream struct {
	encoder *json.Encoder
	conn    *http.ResponseController
}

// streaming calls serve unless too many streams are open.
func (s *server) streaming(w http.ResponseWriter, serve func(stream)) {
	select {
	case s.streams <- struct{}{}:
		defer func() { <-s.streams }()
	default:
		http.Error(w, "Too many logs and commands are open; close some tabs.", http.StatusTooManyRequests)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	serve(stream{json.NewEncoder(w), http.NewResponseController(w)})
}

func (s stream) send(line any) error {
	s.extend()
	return s.encoder.Encode(line)
}

// Flush sends what has been buffered.
func (s stream) Flush() error {
	s.extend()
	return s.conn.Flush()
}

func (s stream) extend() {
	_ = s.conn.SetWriteDeadline(time.Now().Add(lineTimeout)) // If the connection has closed, the write says so.
}
