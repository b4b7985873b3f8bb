package ipc

import (
	"context"
	"io"
	"net/http"
	"time"
)

// How long a CPU profile lasts.
const (
	DefaultProfileTime = Duration(5 * time.Second)
	LongestProfileTime = Duration(5 * time.Minute)
)

// ProfileQuery is the body of POST /v1/profile.
type ProfileQuery struct {
	// Target is an instance's id or an app's name. For an app, its busiest instance is profiled.
	Target string `json:"target"`
	// PID names a process of the target in place of its server.
	PID int      `json:"pid,omitempty"`
	For Duration `json:"for,omitempty"`
	// Heap asks for a heap snapshot in place of a CPU profile.
	Heap bool `json:"heap,omitempty"`
}

// Profiled is the process of which a profile has been taken.
type Profiled struct {
	App   string `json:"app"`
	ID    int    `json:"id"`
	Index int    `json:"index"`
	PID   int    `json:"pid"`
}

// ProfileLine is an item of the answer to POST /v1/profile. Exactly one field is set.
// The last item has Done or Error.
type ProfileLine struct {
	Progress *Progress `json:"progress,omitempty"`
	// Data is the next piece of the file.
	Data  []byte    `json:"data,omitempty"`
	Done  *Profiled `json:"done,omitempty"`
	Error *Error    `json:"error,omitempty"`
}

// Profile writes a .cpuprofile or a .heapsnapshot of a Node process to file. Cancelling ctx stops the profiler.
func (c *Client) Profile(
	ctx context.Context, query ProfileQuery, file io.Writer, report func(Progress),
) (*Profiled, error) {
	body, err := encode(query)
	if err != nil {
		return nil, err
	}
	var done *Profiled
	err = stream(ctx, c, http.MethodPost, "profile", body, func(line ProfileLine) (err error) {
		done = line.Done
		switch {
		case line.Error != nil:
			return line.Error
		case line.Progress != nil && report != nil:
			report(*line.Progress)
		case line.Data != nil:
			_, err = file.Write(line.Data)
		}
		return err
	})
	if err == nil && done == nil {
		err = ErrInterrupted
	}
	return done, err
}
