package supervisor

import (
	"errors"
	"fmt"
	"slices"

	"gpm/ipc"
	"gpm/ipc/shell"
)

// abandon discards the newcomers that are on trial, lets the current revision fill the gaps, and says what runs then.
func (r *rollout) abandon(cause error) error {
	var discarded []*process
	for _, p := range r.newcomers {
		if p.Trial {
			r.retire(p, "its rollout failed", stopDrain)
			discarded = append(discarded, p)
		}
	}
	discarded = append(discarded, r.trim("its rollout failed")...)
	failure := ipc.Error{App: r.name, Message: cause.Error()}
	if known, isKnown := errors.AsType[*ipc.Error](cause); isKnown {
		failure = *known
	}
	r.record(nil, ipc.Event{Type: ipc.EventDeployFailed, Revision: r.next.Number, Message: fmt.Sprintf("revision %d failed: %s", r.next.Number, failure.Message)})
	r.followCurrent()
	if r.cancelled != nil {
		return &failure
	}
	if !r.overlap && r.Proven {
		r.fallBack()
	}
	r.lingerFor(discarded)
	if failure.Outcome = r.outcome(); r.mixed() {
		failure.Outcome += fmt.Sprintf("; `gpm rollback %s` returns all to revision %d", shell.Quote(r.name), r.Current)
	} else if !r.Proven && r.wanted() {
		failure.Outcome += fmt.Sprintf("; it keeps trying until `gpm stop %s`", shell.Quote(r.name))
	}
	return &failure
}

// fallBack waits until the current revision has had one try in each slot that the rollout left empty.
func (r *rollout) fallBack() {
	var empty []*slot
	for _, s := range r.slots {
		if s.Index < r.Count && s.occupant() == nil && !s.runsOnce(r.current()) {
			s.want()
			empty = append(empty, s)
		}
	}
	if len(empty) > 0 {
		r.say(nil, "starting revision %d, the last good one", r.Current)
	}
	_ = r.awaitOneTry(empty) // Cancelled or not, the outcome is reported as it stands.
}

// awaitOneTry leaves wanted slots to the restart policy, until each is served or has failed once.
func (t *task) awaitOneTry(slots []*slot) error {
	t.lookAgainAt(t.now)
	return t.await(func() bool {
		return !slices.ContainsFunc(slots, func(s *slot) bool {
			return s.Wanted && !s.online() && s.RetryAt.IsZero() && s.find(func(p *process) bool { return p.unkillable != 0 }) == nil
		})
	})
}

func (a *app) outcome() string {
	var states []string
	counts := map[string]int{}
	for _, s := range a.Slots {
		state := string(a.restingStatus(s))
		if p := s.occupant(); p != nil {
			state = fmt.Sprintf("%s with revision %d", p.status(), p.Revision)
		}
		if counts[state]++; counts[state] == 1 {
			states = append(states, state)
		}
	}
	for i, state := range states {
		states[i] = plural(counts[state], "instance") + " " + state
	}
	return list(states)
}
