package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/health"
	"gpm/supervisor/internal/port"
)

// A newcomer is checked sooner than health_interval, and less often as it keeps failing.
const firstRecheck, longestRecheck = 25 * time.Millisecond, time.Second

// checkup is what the checks of one process have found.
type checkup struct {
	cancel   context.CancelFunc // nil unless one is under way
	next     time.Time
	aimed    bool // the one under way has a port to reach
	passed   bool // the last one
	failures int  // in a row
}

// check starts the process's next check when that is due.
func (a *app) check(p *process) {
	_, listens := a.probedAddress(p)
	if p.checkup.cancel != nil && !p.checkup.aimed && listens { // It may wait on the public port, which nobody serves yet.
		p.checkup.cancel()
	}
	if p.checkup.cancel != nil || !a.reached(p.checkup.next) {
		return
	}
	limit := time.Duration(p.revision.Spec.HealthTimeout)
	ctx, cancel := context.WithTimeoutCause(context.Background(), limit, fmt.Errorf("no answer within health_timeout (%s)", limit))
	p.checkup.cancel, p.checkup.aimed = cancel, listens
	probe := a.probeOf(p)
	go func() {
		err := probe(ctx)
		cancel()
		a.postAbout(p.key, func(p *process) { a.checked(p, err) })
	}()
}

// probeOf returns a check that can run away from the app's goroutine.
func (a *app) probeOf(p *process) func(context.Context) error {
	r, env := p.revision, p.revision.Identity(p.ID, p.Index)
	address, listens := a.probedAddress(p)
	dial := func(ctx context.Context) (net.Conn, error) {
		if !listens {
			return nil, errors.New("it listens on no port")
		}
		return a.ports.Dial(ctx, p.key, address)
	}
	if r.Health.URL != "" {
		return func(ctx context.Context) error { return health.Get(ctx, dial, r.Health.URL) }
	}
	env["GPM_PID"] = strconv.Itoa(p.root.PID)
	return func(ctx context.Context) error {
		if listens {
			tunnel, err := health.Tunnel(ctx, dial)
			if err != nil {
				return err
			}
			env["PORT"] = strconv.Itoa(tunnel)
		}
		output, err := a.runErrand(ctx, r, r.Health.Command, env, nil)
		if err != nil && len(output) > 0 {
			return fmt.Errorf("%w: %s", err, output[len(output)-1])
		}
		return err
	}
}

// probedAddress prefers the port that the check or $PORT names, and then the lowest.
func (a *app) probedAddress(p *process) (port.Address, bool) {
	addresses, named := slices.DeleteFunc(a.addresses(p), port.Address.IsUDP), p.revision.Health.Port
	if len(addresses) == 0 && p.BindsItself && named != 0 { // A process with capabilities hides its sockets.
		address, err := port.ParseAddress(strconv.Itoa(int(named)), "")
		return address, err == nil
	}
	for _, fits := range []func(port.Address) bool{
		func(address port.Address) bool { return address.Path == "" && address.TCP.Port() == named },
		func(address port.Address) bool { return address.Path == "" && address.TCP.Port() == p.PrivatePort },
		func(address port.Address) bool { return address.Path == "" },
		func(port.Address) bool { return true },
	} {
		if i := slices.IndexFunc(addresses, fits); i >= 0 {
			return addresses[i], true
		}
	}
	return port.Address{}, false
}

func (a *app) checked(p *process, err error) {
	spec, c := &p.revision.Spec, &p.checkup
	c.cancel, c.passed, c.next = nil, err == nil, a.now.Add(time.Duration(spec.HealthInterval))
	switch {
	case !p.live():
	case err == nil:
		if p.Unhealthy {
			a.note(p, "pid %d is healthy again", p.root.PID)
		}
		c.failures, p.Sickness, p.Unhealthy = 0, "", false
	case p.Phase == starting:
		c.failures, p.Sickness = c.failures+1, err.Error()
		c.next = a.now.Add(min(firstRecheck<<min(c.failures-1, 6), longestRecheck, time.Duration(spec.HealthInterval)))
		if c.failures == 7 { // By now the operator wonders.
			a.warn(p, "its health check fails, and has until listen_timeout (%s) to pass: %v", spec.ListenTimeout, err)
		}
		a.survey(p, new(port.Survey)) // The port to check may have opened since.
	default:
		if c.failures, p.Sickness = c.failures+1, err.Error(); c.failures >= spec.HealthFailures && !p.Unhealthy {
			p.Unhealthy = true
			a.record(p, ipc.Event{Type: ipc.EventUnhealthy, Message: fmt.Sprintf("pid %d is unhealthy after %s in a row: %v", p.root.PID, plural(c.failures, "failed check"), err)})
		}
	}
}

// watchHealth checks the instances that serve, and replaces the unhealthy, one at a time.
func (a *app) watchHealth() {
	var sick []*slot
	for _, p := range a.Processes {
		if p.Phase == serving && p.revision.Checked() {
			if a.check(p); p.Unhealthy {
				sick = append(sick, p.slot)
			}
		}
	}
	if len(sick) == 0 {
		a.healing = pace{}
		return
	}
	// Fork mode stops before it starts, so it gives up no second instance while the first has not come back.
	missing := slices.ContainsFunc(a.Slots, func(s *slot) bool { return s.Wanted && s.server() == nil })
	if len(a.tasks) == 0 && (a.current().Spec.Clustered() || !missing) && a.healing.due(a) {
		a.replaceUnasked(sick[:1], "unhealthy", func(err error) {
			if err != nil {
				a.healing.rest(a, time.Duration(a.current().Spec.HealthInterval), true)
			}
			a.lookAgainAt(a.now)
		})
	}
}
