package rollout

import (
	"cmp"
	"fmt"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

// Transaction is a reload in which every app takes its new revision, or none does. No method waits.
type Transaction interface {
	// Vote says that the app is ready to keep its new revision, or that it has failed.
	Vote(ready bool)
	// Outcome names an app that has failed, or else reports whether all are ready.
	Outcome() (failed string, allReady bool)
}

// Atomically runs a deploy as one app's part of a transaction.
// An app in cluster mode keeps its old instances on standby until the outcome. Any other is rolled back.
func (r *Runner) Atomically(transaction Transaction, added bool, deploy Script) error {
	before, ran := r.app.Revision(), r.app.Slots.Wanted()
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
	if r.transaction = nil; r.task.Cancelled() != nil || r.app.Deleted() {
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

// voteAndWatch is for an app that has no standbys. It still fails if it crashes before the others are ready.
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
	} else if failed, _ := r.transaction.Outcome(); failed != "" {
		return fmt.Errorf("it stays on its old release, because %s failed and --atomic was given", failed)
	}
	return nil
}

func (r *Runner) undo(before *revision.Revision, added, ran bool) error {
	if added {
		return r.deleteApp()
	} else if r.app.Current == before.Number && !r.app.Mixed() {
		return nil
	}
	same := func(old *revision.Revision) (*revision.Revision, error) { return old, nil }
	err := r.rollBack(&Request{Verb: ipc.Rollback, Revision: before.Number, Resolve: same, Cause: Grouped}, model.Failed)
	if err == nil && !ran && r.app.Slots.Wanted() {
		return r.Stop(Target{})
	}
	return err
}
