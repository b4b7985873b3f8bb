package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/readiness"
	"gpm/supervisor/internal/revision"
)

// While nobody serves, clients wait for a newcomer's proof for no longer than this.
const longestHold = time.Second

// mostRetries bounds the further tries that fallbacks give a batch.
const mostRetries = 3

// rollout brings a revision to some of an app's slots.
type rollout struct {
	*task
	next  *revision.Revision
	slots []*slot
	count int // of the app's slots, if it succeeds
	// A careful rollout is a reload: it holds each newcomer to what its predecessor did.
	careful     bool
	hasty       bool // with no wait for min_uptime
	acceptPorts bool // wherever the newcomers listen
	// least is how many ports a newcomer without a predecessor must listen on.
	least int
	cause string // why the predecessors go, if not because of a command

	overlap             bool
	needs               map[*slot]int
	expected            map[*slot]readiness.Expected
	told                map[string]bool
	newcomers, replaced []*process
}

func (r *rollout) run() error {
	r.plan()
	proven := r.Proven
	r.rolling, r.rolledOut = r.next, true
	if !r.Proven { // There is nothing to fall back on, so the restart policy is in charge from the start.
		r.settle()
	}
	err := cmp.Or(r.declareConfig(r.next.Spec.Config), r.takeTurn(longestTurn)) // Newcomers start with the config.
	if err == nil {
		err = r.replaceAll()
	}
	if err == nil && r.next.MayRunOnce() && r.isDependency() {
		err = r.awaitOneOff()
		r.Proven = r.Proven && (proven || err == nil)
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
	r.overlap = r.careful && r.next.Spec.Clustered()
	for _, s := range r.Slots {
		if old := s.server(); old != nil && !old.Incomplete {
			r.audit(old)
			r.survey(old, &survey)
			if r.careful || r.countPorts(old) > 0 {
				r.rememberPorts(old)
			}
		}
		anyServes = anyServes || r.careful && s.server() != nil
		r.overlap = r.overlap && s.find(func(p *process) bool { return !p.revision.Spec.Clustered() }) == nil
	}
	r.planPorts(anyServes)
	r.careful, r.overlap = anyServes, r.overlap && anyServes
}

// planPorts says where each newcomer must listen.
func (r *rollout) planPorts(anyServes bool) {
	policy := readiness.Some
	if anyServes {
		policy = map[bool]readiness.Policy{false: readiness.All, true: readiness.Any}[r.acceptPorts]
	}
	anyListens := slices.ContainsFunc(r.Slots, func(s *slot) bool { return s.Listens && s.server() != nil })
	common := r.commonAddresses()
	r.needs, r.expected, r.told = map[*slot]int{}, map[*slot]readiness.Expected{}, map[string]bool{}
	for _, s := range r.slots {
		expected, isNew := r.expect(s, r.next, policy), s.Index >= r.Count
		if isNew && r.next == r.current() {
			expected.Addresses = common
		}
		if r.acceptPorts && !anyServes {
			expected.Addresses = nil
		}
		listened := s.Listens && (r.careful || len(expected.Addresses) > 0)
		if !r.acceptPorts && (listened || isNew && r.careful && anyListens) {
			r.needs[s] = 1
		}
		r.expected[s] = expected
	}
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
	newcomers, err := r.launch(batch)
	for retries := 0; err != nil && retries < mostRetries; retries++ {
		if !r.clearForRetry(newcomers) {
			break
		}
		newcomers, err = r.launch(batch)
	}
	if err == nil && first {
		err = r.prove(newcomers)
	}
	if err != nil {
		return err
	}
	replaced := map[*process]*process{}
	for _, p := range newcomers {
		if replaced[p] = r.promote(p); had[p.slot] {
			p.slot.Restarts++
		}
	}
	if err := r.awaitAll(newcomers, func(p *process) bool { return !p.Incomplete }); err != nil {
		return err
	}
	for _, p := range newcomers {
		r.present(p, replaced[p])
	}
	return nil
}

// launch starts a newcomer in each slot, and waits until all are ready.
func (r *rollout) launch(batch []*slot) ([]*process, error) {
	for _, s := range batch {
		if !r.Proven {
			s.want()
		}
	}
	if err := r.awaitProxy(r.next); err != nil {
		return nil, err
	}
	newcomers, err := r.start(batch)
	if err != nil {
		return nil, err
	}
	return newcomers, r.awaitAll(newcomers, func(p *process) bool { return !p.readyAt.IsZero() })
}

// clearForRetry ends a batch of newcomers, if one has failed for a cause that the next will not meet.
func (r *rollout) clearForRetry(newcomers []*process) bool {
	i := slices.IndexFunc(newcomers, func(p *process) bool { return p.retry != "" })
	if i < 0 || r.cancelled != nil {
		return false
	}
	r.say(newcomers[i].slot, "%s", newcomers[i].retry)
	for _, p := range newcomers {
		p.slot.held = p.slot.held || !p.Trial
		r.retire(p, "replaced", stopDrain)
	}
	r.newcomers = slices.DeleteFunc(r.newcomers, func(p *process) bool { return slices.Contains(newcomers, p) })
	return r.awaitGone(newcomers) == nil
}

// makeRoom stops what may not run beside the newcomers. gpm's sockets stay open, so clients wait.
func (r *rollout) makeRoom(batch []*slot) error {
	if r.changesMode() || !r.careful && r.count < len(r.Slots) {
		batch = r.Slots
	}
	var leaving []*process
	for _, s := range batch {
		s.held = true
		if old := s.server(); old != nil && r.careful && !r.next.Spec.Clustered() && !old.revision.Spec.Clustered() {
			r.tellOnce(true, r.unsharedPorts(old))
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
		p, err := r.spawn(s, r.next, max(r.needs[s], r.least), r.expected[s], r.Proven)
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
			if len(r.fixedAddresses(p)) == 0 && !p.BindsItself && !p.SaidReady && !p.readyAt.IsZero() { // It became ready by staying up.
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

// promote puts a newcomer in the place of its predecessor, which it returns.
func (r *rollout) promote(p *process) (old *process) {
	old = p.slot.find(func(other *process) bool { return other != p && other.live() })
	if p.Trial {
		p.Trial = false
		p.slot.want()
		r.writePID(p)
		if p.Exit != nil {
			r.applyRestartPolicy(p)
		}
	}
	if p.Phase == starting {
		r.serve(p)
	}
	if old != nil {
		r.retire(old, cmp.Or(r.cause, "replaced"), time.Duration(r.next.Spec.DrainTimeout))
		r.replaced = append(r.replaced, old)
	}
	// What the first newcomer was let off, the rest are not kept waiting for.
	for _, dropped := range r.judge(p).Missing {
		for s, expected := range r.expected {
			expected.Addresses = slices.DeleteFunc(slices.Clone(expected.Addresses), dropped.SamePort)
			r.expected[s] = expected
		}
	}
	return old
}

// present tells the operator of a newcomer that has taken over.
func (r *rollout) present(p, old *process) {
	if p.Exit != nil {
		r.say(p.slot, "ran and %s", p.Exit)
		return
	}
	message := fmt.Sprintf("online as pid %d", p.root.PID)
	addresses := publicAddresses(r.addresses(p), p.PrivatePort, p.revision)
	if len(addresses) > 0 {
		message += " on " + list(addresses)
	}
	if old != nil {
		message += fmt.Sprintf(", in place of pid %d", old.root.PID)
	}
	r.say(p.slot, "%s", message)
	for _, move := range r.judge(p).Moves {
		r.tellOnce(false, fmt.Sprintf("it has moved from %s to %s", move.From, move.To))
	}
	if len(addresses) == 0 && r.unproven(p) && !r.careful {
		r.tellOnce(false, "gpm saw no port, so it is online only by having run for min_uptime; if it is a server, give --port")
	}
}

// tellOnce says of the app what every instance may give cause for.
func (r *rollout) tellOnce(warning bool, message string) {
	if message != "" && !r.told[message] {
		r.told[message] = true
		r.report(nil, warning, message)
	}
}
