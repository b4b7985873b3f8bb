package web

import (
	"log"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"gpm/ipc"
	"gpm/supervisor/mailbox"
)

const (
	longestForm = 4 << 10
	noSuchApp   = "There is no app of that name; it may have been deleted."
)

// step is a line of a command's progress. The last has Outcome set.
type step struct {
	Text    string `json:"text,omitempty"`
	Kind    string `json:"kind,omitempty"`    // warning, error or output
	Outcome string `json:"outcome,omitempty"` // done or failed
}

// act takes a form with verb, app, and count or revision. No setting can be given, so it runs nothing new.
func (s *site) act(w http.ResponseWriter, r *http.Request) {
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
		steps := s.begin(verb, command)
		for secrets := s.secretsOf(app.Name); to.Flush() == nil; {
			select {
			case <-steps.Arrived():
			case <-r.Context().Done(): // The command goes on.
				return
			}
			for _, next := range steps.Take() {
				if next.Text = secrets.Mask(next.Text); to.send(next) != nil || next.Outcome != "" {
					return
				}
			}
		}
	})
}

// begin puts the steps in a mailbox, so that a slow client does not hold up the app.
func (s *site) begin(verb ipc.Verb, command *ipc.Command) *mailbox.Mailbox[step] {
	steps := mailbox.New[step]()
	await, err := s.Apps.Accept(verb, command, func(line ipc.Progress) {
		next := step{Text: line.Message}
		if line.Instance != nil {
			next.Text = "instance " + strconv.Itoa(*line.Instance) + ": " + next.Text
		}
		if line.Warning {
			next.Kind = "warning"
		}
		steps.Post(next)
	})
	if err != nil {
		steps.Post(step{Text: err.Error(), Kind: "error", Outcome: "failed"})
		return steps
	}
	go func() {
		outcome := "done"
		for _, failure := range await().Errors {
			outcome = "failed"
			steps.Post(step{Text: failure.Message, Kind: "error"})
			steps.Post(step{Text: strings.Join(failure.Output, "\n"), Kind: "output"})
			if failure.Outcome != "" {
				steps.Post(step{Text: "it now has " + failure.Outcome})
			}
		}
		steps.Post(step{Outcome: outcome})
	}()
	return steps
}
