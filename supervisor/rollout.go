package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/revision"
)

// While nobody serves, clients wait for a newcomer's proof for no longer than this.
const longestHold = time.Second

// rollout brings a revision to some of an app's slots.
type rollout struct {
	*task
	next  *revision.Revision
	slots []*slot
	count int // of the app's slots, if it succeeds
	// A careful rollout is a reload: it holds each newcomer to what its predecessor did.
	careful bool
	hasty   bool // with no wait for min_uptime
	// least is how many ports a newcomer without a predecessor must listen on.
	least int
	cause string // why the predecessors go, if not because of a command

	overlap             bool
	needs               map[*slot]int
	newcomers, replaced []*process
}

func (r *rollout) run() error {
	r.plan()
	r.rolling, r.rolledOut = r.next, true
	if !r.Proven { // There is nothing to fall back on, so the restart policy is in charge from the start.
		r.settle()
	}
	err := cmp.Or(r.declareConfig(r.next.Spec.Config), r.takeTurn(longestTurn)) // Newcomers start with the config.
	if err == nil {
		err = r.replaceAll()
	}
	if err == nil {
		r.settle()
		r.emit(nil, ipc.Event{Type: ipc.EventDeployed, Revision: r.next.Number})
	}
	for _, s := range r.Slots {
		s.held = false
	}
	r.rolling = nil
	if err != nil {
		return r.abandon(err)
	}
	r.lingerFor(r.replaced)
	return nil
}

func (r *rollout) settle() {
	if r.next.Cron() != r.current().Cron() {
		r.NextRun = time.Time{}
	}
	r.Current, r.Count = r.next.Number, r.count
	r.followCurrent()
	r.replaced = append(r.replaced, r.trim("scaled down")...)
}

// followCurrent applies the settings that are the app's, and not each process's.
func (a *app) followCurrent() {
	a.log.RotateBy(rotationOf(&a.current().Spec))
	a.complain(a.declareConfig(a.current().Spec.Config))
}

func (r *rollout) plan() {
	var survey port.Survey
	anyServes := false
	r.needs, r.overlap = map[*slot]int{}, r.careful && r.next.Spec.Clustered()
	for _, s := range r.Slots {
		if old := s.server(); old != nil && r.careful {
			r.survey(old, &survey)
			r.needs[s], anyServes = r.countPorts(old), true
			r.least = max(r.least, min(r.needs[s], 1))
		} else if r.careful && s.Listens {
			r.needs[s] = 1
		}
		r.overlap = r.overlap && s.find(func(p *process) bool { return !p.revision.Spec.Clustered() }) == nil
	}
	r.careful, r.overlap = anyServes, r.overlap && anyServes
}

// batches puts the first newcomer on its own, so that a bad release costs one process.
func (r *rollout) batches() [][]*slot {
	size := int(r.next.Spec.Parallel)
	if !r.careful || r.next.Spec.Parallel == ipc.AllAtOnce || r.changesMode() {
		return [][]*slot{r.slots}
	} else if size == 0 {
		size = max(len(r.slots)/4, 1)
	}
	return slices.AppendSeq([][]*slot{r.slots[:1]}, slices.Chunk(r.slots[1:], size))
}

func (r *rollout) changesMode() bool {
	return slices.ContainsFunc(r.Processes, func(p *process) bool { return !p.isProxy() && p.revision.Mode() != r.next.Mode() })
}

func (r *rollout) replaceAll() error {
	for i, batch := range r.batches() {
		if err := r.replace(batch, r.careful && !r.hasty && i == 0); err != nil {
			return err
		}
	}
	return nil
}

func (r *rollout) replace(batch []*slot, first bool) error {
	had := map[*slot]bool{}
	for _, s := range batch {
		had[s] = s.occupant() != nil
	}
	if !r.overlap {
		if err := r.makeRoom(batch); err != nil {
			return err
		}
	}
	for _, s := range batch {
		if !r.Proven {
			s.want()
		}
	}
	if err := r.awaitProxy(r.next); err != nil {
		return err
	}
	newcomers, err := r.start(batch)
	if err == nil {
		err = r.awaitAll(newcomers, func(p *process) bool { return !p.readyAt.IsZero() })
	}
	if err == nil && first {
		err = r.prove(newcomers)
	}
	if err != nil {
		return err
	}
	for _, p := range newcomers {
		if r.promote(p); had[p.slot] {
			p.slot.Restarts++
		}
	}
	return nil
}

// makeRoom stops what may not run beside the newcomers. gpm's sockets stay open, so clients wait.
func (r *rollout) makeRoom(batch []*slot) error {
	if r.changesMode() || !r.careful && r.count < len(r.Slots) {
		batch = r.Slots
	}
	var leaving []*process
	for _, s := range batch {
		s.held = true
		if old := s.server(); old != nil && r.careful && len(old.bound) > 0 && !r.next.Spec.Clustered() && !old.revision.Proxied() {
			r.report(s, true, fmt.Sprintf("there is a gap on %s: connections are refused until the new process listens; `-i 1` avoids that", list(old.bound)))
		}
		for _, p := range s.processes {
			limit := time.Duration(p.revision.Spec.DrainTimeout)
			if !r.careful || !p.member.Busy() { // A reload lets a job finish.
				limit = min(limit, stopDrain)
			}
			r.retire(p, cmp.Or(r.cause, "replaced"), limit)
		}
		leaving = append(leaving, s.processes...)
	}
	if err := cmp.Or(r.awaitGone(leaving), r.awaitUnneededProxies()); err != nil {
		return err
	}
	if r.next.Sharing() == ipc.Unshared {
		r.ports.CloseUnused()
	}
	return nil
}

func (r *rollout) start(batch []*slot) (started []*process, _ error) {
	for _, s := range batch {
		p, err := r.spawn(s, r.next, max(r.needs[s], r.least), r.Proven)
		if err != nil {
			return nil, err
		}
		started, r.newcomers = append(started, p), append(r.newcomers, p)
	}
	r.endTurnAtRest(started)
	return started, nil
}

// awaitAll fails as soon as any newcomer of the rollout does, even one that had been promoted.
func (r *rollout) awaitAll(newcomers []*process, passed func(*process) bool) error {
	failed := func(p *process) bool { return p.failure != nil && !p.finished() }
	err := r.await(func() bool {
		return slices.ContainsFunc(r.newcomers, failed) ||
			!slices.ContainsFunc(newcomers, func(p *process) bool { return !p.finished() && !passed(p) })
	})
	if i := slices.IndexFunc(r.newcomers, failed); err == nil && i >= 0 {
		return r.newcomers[i].failure
	}
	return err
}

// prove waits for the newcomers to stay up for min_uptime.
func (r *rollout) prove(newcomers []*process) error {
	stayedFor := func(hold time.Duration) func(*process) bool {
		return func(p *process) bool {
			if r.countPorts(p) == 0 && !p.SaidReady && !p.readyAt.IsZero() { // It became ready by staying up.
				return true
			}
			return !p.readyAt.IsZero() && r.reached(p.readyAt.Add(hold))
		}
	}
	hold := time.Duration(r.next.Spec.MinUptime)
	if !r.overlap && hold > longestHold {
		if err := r.awaitAll(newcomers, stayedFor(longestHold)); err != nil {
			return err
		}
		for _, p := range newcomers {
			if p.live() {
				r.serve(p)
			}
		}
	}
	return r.awaitAll(newcomers, stayedFor(hold))
}

func (r *rollout) promote(p *process) {
	old := p.slot.find(func(other *process) bool { return other != p && other.live() })
	if p.Trial {
		p.Trial = false
		p.slot.want()
		r.writePID(p)
		if p.Exit != nil {
			r.applyRestartPolicy(p)
		}
	}
	if old != nil {
		r.retire(old, cmp.Or(r.cause, "replaced"), time.Duration(r.next.Spec.DrainTimeout))
		r.replaced = append(r.replaced, old)
	}
	if p.Exit != nil {
		r.say(p.slot, "ran and %s", p.Exit)
		return
	}
	if p.Phase == starting {
		r.serve(p)
	}
	message := fmt.Sprintf("online as pid %d", p.root.PID)
	if addresses := publicAddresses(r.addresses(p), p.PrivatePort, p.revision); len(addresses) > 0 {
		message += " on " + list(addresses)
	}
	if old != nil {
		message += fmt.Sprintf(", in place of pid %d", old.root.PID)
	}
	r.say(p.slot, "%s", message)
}
