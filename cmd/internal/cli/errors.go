package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"gpm/cmd/internal/view"
	"gpm/ipc"
	"gpm/supervisor"
)

// unknownTarget returns the error that a daemon with no apps would give for these targets.
func unknownTarget(targets []string) error {
	for _, target := range targets {
		if target != "all" {
			return &ipc.Error{Message: fmt.Sprintf("no app matches %q", target), Unknown: target}
		}
	}
	return nil
}

// isUnknownTarget reports whether an error says only that a target matches no app.
func isUnknownTarget(err error) bool {
	refusal, refused := errors.AsType[*ipc.Error](err)
	return refused && refusal.Unknown != ""
}

// asUnknownTarget turns "no daemon is running" into "no app matches", which is what the user needs to know.
func asUnknownTarget(err error, targets ...string) error {
	if errors.Is(err, ipc.ErrNoDaemon) {
		return cmp.Or(unknownTarget(targets), err)
	}
	return err
}

func reportFailure(ui *console, api *connection, err error) {
	if errors.Is(err, errReported) {
		return
	}
	failure, known := errors.AsType[*ipc.Error](err)
	if !known || failure.Error() != err.Error() {
		failure = &ipc.Error{Message: err.Error()}
	} else if failure.Unknown != "" {
		failure.Message += unknownTargetHint(api, failure.Unknown, failure.Known)
	}
	ui.errs.Failure(failure)
	result := ipc.Result{Errors: []*ipc.Error{failure}, Instances: []ipc.Instance{}}
	_ = ui.show(result, func() {}) // The command has failed already, and its error is printed.
}

func unknownTargetHint(api *connection, unknown string, known []string) string {
	const mostListed = 10
	hint := view.DidYouMean(unknown, known)
	switch {
	case hint != "":
		return hint
	case len(known) == 0 && supervisor.HasSaved(api.home):
		return "; " + savedHint()
	case len(known) == 0:
		return "; there are none, until `gpm start` adds one"
	case len(known) > mostListed:
		return "; `gpm ls` lists them"
	}
	return "; the apps are " + strings.Join(known, ", ")
}
