package api

import (
	"errors"
	"net/http"
	"time"

	"gpm/ipc"
)

// profilePatience bounds the wait for a client that does not read, as the process is paused during a snapshot.
const profilePatience = 10 * time.Second

func (a *api) profile(w http.ResponseWriter, r *http.Request) error {
	var query ipc.ProfileQuery
	if err := a.decode(w, r, &query); err != nil {
		return err
	}
	var send func(ipc.ProfileLine) error
	done, err := a.Apps.Profile(r.Context(), query, func(line ipc.ProfileLine) error {
		if send == nil {
			send = profileLines(w)
		}
		return send(line)
	})
	if send == nil {
		return err
	}
	last := ipc.ProfileLine{Done: &done}
	if err != nil {
		last = ipc.ProfileLine{Error: &ipc.Error{App: done.App, Message: err.Error()}}
	}
	_ = send(last) // A client that has gone cannot be told.
	return nil
}

func profileLines(w http.ResponseWriter) func(ipc.ProfileLine) error {
	lines := newLines(w)
	w.Header().Set("Connection", "close") // The deadline would outlast the answer.
	return func(line ipc.ProfileLine) error {
		return errors.Join(lines.SetWriteDeadline(time.Now().Add(profilePatience)), lines.Encode(line), lines.Flush())
	}
}
