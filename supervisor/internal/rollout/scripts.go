// Package rollout is the commands of one app, as scripts over its model. scripts.go has every deploy.
//
// A script reaches the world through a [Host], and the package has no I/O, clock or goroutine of its own.
package rollout

import (
	"time"

	"gpm/supervisor/internal/model/readiness"
)

// While nobody serves, clients wait for a newcomer's proof for no longer than this.
const longestHold = time.Second

// A script brings a revision to some of an app's slots. Once a step has failed, the later ones do nothing.
type script func(*rollout)

func start(r *rollout) {
	r.expect(readiness.Some)
	recreate(r)
}

// complete leaves alone what serves.
func complete(r *rollout) {
	r.slots = r.slots.Where(isMissing)
	start(r)
}

func restart(r *rollout) {
	r.expect(readiness.Some)
	r.excuseUnknownPorts()
	recreate(r)
}

// renew is a reload of gpm's own, or of some instances.
func renew(r *rollout) { replace(r, r.next.ProofTime()) }

func reload(r *rollout) {
	if r.rules.Compares() || r.rules.Check != "" {
		r.try(func() error { return r.runner.wake("a reload is to be compared with it") })
	}
	if r.observe(); r.isGuarded() {
		guarded(r)
	} else {
		renew(r)
	}
}

// guarded keeps every old instance until the newcomers have passed.
func guarded(r *rollout) {
	r.expect(readiness.All)
	r.openTrial()
	r.followTrial()
	r.closeTrial()
	r.promote(r.newcomers)
	for _, batch := range r.batches(r.withoutNewcomer(r.slots)) {
		sideBySide(r, batch, 0)
	}
}

// refresh follows a change to a file. Its author is waiting, so it asks for no proof.
func refresh(r *rollout) { replace(r, 0) }

func rollback(r *rollout) {
	// Another release that has deployed before had ports of its own.
	r.acceptPorts = r.acceptPorts || r.next.Folder() != r.app.Revision().Folder()
	renew(r)
}

// recreate stops everything, then starts everything.
func recreate(r *rollout) {
	r.vacate(r.slotsAndSurplus(), forAMoment)
	newcomers := r.launch(r.slots)
	if r.app.Proven {
		r.check(newcomers)
	}
	r.promote(newcomers)
	r.mentionSilence(newcomers)
}

// replace goes batch by batch. The first newcomer must stay up for the time of the proof.
func replace(r *rollout, proof time.Duration) {
	// A client that comes meanwhile wakes the old revision, which so counts as serving.
	if !r.serves() && (!r.app.Resting() || !r.canOverlap()) {
		start(r)
		return
	}
	r.expect(readiness.All)
	replaceBatch := inPlace
	if r.canOverlap() {
		replaceBatch = sideBySide
	}
	for _, batch := range r.batches(r.slots) {
		replaceBatch(r, batch, proof)
		proof = 0
	}
}

func sideBySide(r *rollout, batch slots, proof time.Duration) {
	newcomers := r.launch(batch)
	r.prove(newcomers, proof)
	r.check(newcomers)
	r.admit(newcomers) // The old instances drain only once the traffic has moved.
	r.promote(newcomers)
}

func inPlace(r *rollout, batch slots, proof time.Duration) {
	r.vacate(batch, forRequests)
	newcomers := r.launch(batch)
	r.prove(newcomers, min(proof, longestHold))
	r.admit(newcomers)
	r.prove(newcomers, proof)
	r.promote(newcomers)
}
