package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"gpm/ipc"
	"gpm/supervisor"
)

// lines is an answer that is a stream of JSON lines.
type lines struct {
	*json.Encoder
	*http.ResponseController
}

func newLines(w http.ResponseWriter) lines {
	w.Header().Set("Content-Type", "application/jsonl")
	l := lines{json.NewEncoder(w), http.NewResponseController(w)}
	l.SetEscapeHTML(false)
	return l
}

func (l lines) Result(result ipc.JobResult) error { return l.Encode(result) }

// endStream cuts an answer off if another daemon will follow this one, so that the client asks again.
func (a *api) endStream() {
	if cause := context.Cause(a.Apps.Ended); cause != nil && !errors.Is(cause, supervisor.ErrShutDown) {
		panic(http.ErrAbortHandler)
	}
}
