package web

import (
	"log"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"gpm/ipc"
)

const (
	longestForm = 4 << 10
	noSuchApp   = "There is no app of that name; it may have been deleted."
)

// step is one line of a command's progress. The last step has Outcome set.
type step struct {
	Text    string `json:"text,omitempty"`
	Kind    string `json:"kind,omitempty"`    // warning, error or output
	Outcome string `json:"outcome,omitempty"` // done or failed
}

// act runs the command of a button. The form has verb, app, and count or revision.
// It accepts no setting, so the page cannot make an app run a new program.
func (s *server) act(w http.ResponseWriter, r *http.Request) {
	offered := []ipc.Verb{ipc.Start, ipc.Reload, ipc.Scale, ipc.Rollback, ipc.Promote, ipc.Abort, ipc.Stop}
	r.Body = http.MaxBytesReader(w, r.Body, longestForm)
	unread := r.ParseForm()
	verb := ipc.Verb(r.PostForm.Get("verb"))
	revision, err := strconv.Atoi(r.PostForm.Get("revision"))
	if unread != nil || !slices.Contains(offered, verb) || err != nil && r.PostForm.Has("revision") {
		http.Error(w, "The page has no such command; load it again.", http.StatusBadRequest)
		return
	}
	app := s.named(r.PostForm.Get("app"), false)
	if app == nil {
		http.Error(w, noSuchApp, http.StatusNotFound)
		return
	}
	s.streaming(w, func(to stream) {
		log.Printf("daemon: the page's client %s asks to %s %q", r.RemoteAddr, verb, app.Name)
		command := &ipc.Command{Targets: []string{app.Name}, Count: r.PostForm.Get("count"), Revision: revision}
		secrets := s.secretsOf(app.Name)
		progress, err := s.Apps.Accept(0, verb, command)
		if err != nil {
			_ = to.send(step{Text: secrets.Mask(err.Error()), Kind: "error", Outcome: "failed"}) // It is the last step.
			return
		}
		for to.Flush() == nil && r.Context().Err() == nil { // The command continues without its client.
			for _, next := range stepsOf(progress.Next(r.Context())) {
				next.Text = secrets.Mask(next.Text)
				if to.send(next) != nil || next.Outcome != "" {
					return
				}
			}
		}
	})
}

// stepsOf turns a command's progress into the steps that the page shows.
func stepsOf(lines []ipc.Progress) (steps []step) {
	for _, line := range lines {
		if line.Result != nil {
			return append(steps, stepsOfResult(line.Result)...)
		}
		next := step{Text: line.Message}
		if line.Instance != nil {
			next.Text = "instance " + strconv.Itoa(*line.Instance) + ": " + next.Text
		}
		if line.Warning {
			next.Kind = "warning"
		}
		steps = append(steps, next)
	}
	return steps
}

func stepsOfResult(result *ipc.Result) (steps []step) {
	outcome := "done"
	for _, failure := range result.Errors {
		outcome = "failed"
		steps = append(steps, step{Text: failure.Message, Kind: "error"})
		steps = append(steps, step{Text: strings.Join(failure.Output, "\n"), Kind: "output"})
		if failure.Outcome != "" {
			steps = append(steps, step{Text: "it now has " + failure.Outcome})
		}
	}
	return append(steps, step{Outcome: outcome})
}
