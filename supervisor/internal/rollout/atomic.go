package rollout

import (
	"cmp"
	"fmt"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

// Transaction is a reload in which either every app takes its new revision, or no app does. No method blocks.
type Transaction interface {
	// Vote says that the app is ready to keep its new revision, or that it has failed.
	Vote(ready bool)
	// Outcome returns the name of an app that has failed, or else reports whether all apps are ready.
	Outcome() (failed string, allReady bool)
}

// Atomically runs a deploy as one app's part of a transaction.
// An app in cluster mode keeps its old instances on standby until the outcome is known.
// Any other app is rolled back if the transaction fails.
func (r *Runner) Atomically(transaction Transaction, added bool, deploy Script) error {
	before := r.app.Revision()
	ran := r.app.Slots.Wanted()
	r.transaction = transaction
	err := r.transactionFailure()
	if err == nil {
		err = deploy(r)
	}
	if err == nil && !r.voted {
		err = r.voteAndWatch()
	}
	if err == nil {
		return nil
	}
	transaction.Vote(false)
	r.transaction = nil
	if r.task.Cancelled() != nil || r.app.Deleted() {
		return err
	}
	failure := *events.Failure(r.app.Name(), err)
	if undone := r.undo(before, added, ran); undone != nil {
		failure.Message += "; and it cannot go back: " + events.Failure("", undone).Message
	}
	failure.Outcome = r.app.Outcome()
	r.app.SetLastReload(model.LeftAlone)
	return &failure
}

func (r *Runner) vote() {
	r.voted = true
	r.transaction.Vote(true)
}

// voteAndWatch votes for an app that has no standbys, and waits for the outcome.
// The app still fails if it crashes before the other apps are ready.
func (r *Runner) voteAndWatch() error {
	fresh := r.app.Processes.Where(func(p *model.Process) bool {
		return p.Serving() && p.Revision.Spec.Autorestart && !p.Revision.IsJob() && r.app.LastReload == model.Changed
	})
	r.vote()
	err := r.Await(func() bool { return r.transactionEnded() || fresh.Any((*model.Process).Failed) })
	if crashed := fresh.First((*model.Process).Failed); err == nil && crashed != nil {
		r.transaction.Vote(false)
		if _, allReady := r.transaction.Outcome(); !allReady {
			return crashed.Failure
		}
	}
	return cmp.Or(err, r.transactionFailure())
}

func (r *Runner) transactionEnded() bool {
	failed, allReady := r.transaction.Outcome()
	return failed != "" || allReady
}

func (r *Runner) transactionFailure() error {
	if r.transaction == nil {
		return nil
	}
	if failed, _ := r.transaction.Outcome(); failed != "" {
		return fmt.Errorf("it stays on its old release, because %s failed and --atomic was given", failed)
	}
	return nil
}

// undo returns the app to its state before the transaction. added means that the transaction has added the app, and ran
// means that the app was running before.
func (r *Runner) undo(before *revision.Revision, added, ran bool) error {
	if added {
		return r.deleteApp()
	}
	if r.app.Current == before.Number && !r.app.Mixed() {
		return nil
	}
	same := func(old *revision.Revision) (*revision.Revision, error) { return old, nil }
	request := &Request{Verb: ipc.Rollback, Revision: before.Number, Resolve: same, Cause: Grouped}
	err := r.rollBack(request, model.Failed)
	if err == nil && !ran && r.app.Slots.Wanted() {
		return r.Stop(Target{})
	}
	return err
}
