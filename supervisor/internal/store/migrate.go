package store

import (
	"slices"
	"syscall"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

// migrationMarks are the keys of a stored revision that tell which migrations it needs.
// Each migration has a mark of its own, so the mark of a later release is kept as an unknown key.
type migrationMarks struct {
	// AsDeclared is set if kill_signal, kill_timeout, stdin and accept_check mean what they mean today.
	AsDeclared bool `json:"AsDeclared,omitempty"`

	// Only the second release wrote these two keys. It did not add them to revisions of the first release.
	Stdin        ipc.Input `json:"Stdin,omitempty"`
	ChecksAccept bool      `json:"ChecksAccept,omitempty"`

	// Consistent chose between two hashes for sticky clients. Only one hash is left, so the key is read and dropped.
	Consistent bool `json:"Consistent,omitempty"`
}

// migrated is the marks with which every revision is written today.
var migrated = migrationMarks{AsDeclared: true}

// migrate brings a revision of an earlier release up to date, so that no other code knows of earlier releases.
func migrate(r *revision.Revision, marks migrationMarks) {
	if !marks.AsDeclared {
		unsetOldStopDefaults(&r.Spec)
		declareFirstReleaseBehaviour(r, marks)
	}
}

// unsetOldStopDefaults gives an app today's defaults. The first two releases wrote their defaults into every spec.
func unsetOldStopDefaults(spec *ipc.Spec) {
	if spec.KillSignal == ipc.Signal(syscall.SIGINT) {
		spec.KillSignal = 0
	}
	if spec.KillTimeout != nil && *spec.KillTimeout == ipc.Duration(5*time.Second) {
		spec.KillTimeout = nil
	}
}

// declareFirstReleaseBehaviour keeps an app running that depends on how the first release started it:
// with an empty input, and with a test connection only to a socket from the key listen.
func declareFirstReleaseBehaviour(r *revision.Revision, marks migrationMarks) {
	if marks.Stdin == "" && r.KeepsInputOpen() && r.Spec.Stdin == "" {
		r.Spec.Stdin = ipc.EmptyInput
	}
	if !marks.ChecksAccept && r.Spec.AcceptCheck == nil && !r.Activated() {
		r.Spec.AcceptCheck = new(false)
	}
}

// migrateRejections derives the rejections from the history, for an app that was stored before gpm kept them.
func migrateRejections(app *model.Durable, revisions map[int]*revision.Revision) {
	if app.Rejections != nil {
		return
	}
	app.Rejections = model.Rejections{}
	current := revisions[app.Current]
	if !app.Proven || current == nil {
		return
	}
	reject := func(r *revision.Revision, reason model.Reason) {
		if !r.SameRelease(current) {
			app.Rejections = app.Rejections.With(r, reason)
		}
	}
	var running *revision.Revision
	for _, attempt := range app.History {
		r := revisions[attempt.Revision]
		switch {
		case r == nil:
		case attempt.Outcome == ipc.Failed:
			reject(r, model.Failed)
		case attempt.Outcome == ipc.Deployed:
			if running != nil && attempt.Cause == string(ipc.Rollback) && r.Origin() < running.Origin() {
				reject(running, model.RolledBack)
			}
			app.Rejections = app.Rejections.Without(r)
			running = r
		}
	}
}

// migrateTrial finds the step of a canary that the second release has left waiting for an operator.
func migrateTrial(trial *model.Trial) {
	if trial != nil && trial.Stage == "" {
		trial.Step = max(slices.Index(trial.Steps, trial.Percent), 0)
		trial.Enter(model.Watching)
	}
}
