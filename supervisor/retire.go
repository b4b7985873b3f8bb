package supervisor

import (
	"context"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/port"
)

const (
	// stopDrain is the longest drain of an instance that nobody is ready to follow.
	stopDrain    = 5 * time.Second
	mostDraining = 3
)

// grace is the part of a drain for which idle connections and handshakes are waited for.
func grace(drain time.Duration) time.Duration { return drain / 5 }

// retire takes a process out of service. It is stopped when it has no connection left, or at the limit.
// For a process that is draining already, it can only shorten the wait.
func (a *app) retire(p *process, cause string, limit time.Duration) {
	deadline := a.now.Add(limit)
	switch p.Phase {
	case starting:
		p.Cause = cause
		a.terminate(p)
	case serving:
		p.Phase, p.Cause, p.Deadline = draining, cause, deadline
		a.emit(p, ipc.Event{Type: ipc.EventDraining, Message: cause})
		var others []*process
		for _, other := range p.slot.processes {
			if other.Phase == draining {
				others = append(others, other)
			}
		}
		if len(others) > mostDraining {
			a.warn(others[0], "stopping pid %d, which still drains: at most %d may for one instance", others[0].root.PID, mostDraining)
			a.terminate(others[0])
		}
	case draining:
		if deadline.Before(p.Deadline) {
			p.Deadline, p.pursued = deadline, ""
		}
	}
}

func (a *app) terminate(p *process) {
	if p.Phase != stopping {
		p.Phase, p.Deadline = stopping, a.now.Add(time.Duration(p.revision.Spec.KillTimeout))
	}
}

// pursue starts the waiting that the process's phase calls for, away from the app's goroutine.
func (a *app) pursue(p *process) {
	if p.live() || p.pursued == p.Phase {
		return
	}
	if p.Phase == draining && a.proxyUses(p) && !a.reached(p.Deadline) {
		return
	}
	for _, cancel := range []context.CancelFunc{p.hurry, p.checkup.cancel, p.knocks.cancel} {
		if cancel != nil {
			cancel()
		}
	}
	p.pursued = p.Phase
	if p.Phase == stopping {
		go a.kill(p, p.Deadline, p.signalled)
		return
	}

	a.instruct(p, p.conns...)
	ctx, cancel := context.WithDeadline(context.Background(), p.Deadline)
	p.hurry = cancel
	d := drain{app: a, process: p, surveyed: p.mayBindItself(), patientUntil: a.now.Add(grace(p.Deadline.Sub(a.now)))}
	preloads := slices.DeleteFunc(slices.Clone(p.conns), func(conn *channel.Conn) bool { return !conn.Preloaded })
	deadline := p.Deadline
	go func() {
		p.member.AwaitIdle(ctx)
		open := d.wait(ctx, preloads)
		a.postAbout(p.key, func(p *process) {
			if p.Phase != draining || !p.Deadline.Equal(deadline) {
				return
			}
			if open > 0 {
				a.warn(p, "stopping pid %d with %s still open, as its time to drain is over", p.root.PID, plural(open, "connection"))
			}
			a.terminate(p)
		})
	}()
}

// drain follows the connections of a process that gets no new ones.
type drain struct {
	app          *app
	process      *process // only what never changes is read
	surveyed     bool
	patientUntil time.Time

	looked        bool
	leased, bound []port.Address
	// gpm cannot keep connections from a socket that is not its own, so there only those open at first count.
	first []uint64
}

// wait returns when the process is done, or else with the number of connections that it has when ctx ends.
func (d *drain) wait(ctx context.Context, preloads []*channel.Conn) (open int) {
	for _, lease := range d.app.ports.LeasesOf(d.process.key) {
		d.leased = append(d.leased, lease.Address)
	}
	if len(d.leased) == 0 && !d.surveyed {
		return 0
	}
	heard := make(chan struct{})
	go func() {
		defer close(heard)
		for _, conn := range preloads {
			_ = conn.Ping() // One that has hung up accepts nothing more either.
		}
	}()
	select {
	case <-heard:
	case <-ctx.Done():
	}

	// A connection is briefly in neither the queue nor the descriptor table, so one look is not enough.
	for quiet, pause := 0, time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		expecting := d.app.ports.Expecting(d.process.key, time.Now().Before(d.patientUntil))
		var err error
		if open, err = d.count(); open > 0 || expecting || err != nil {
			quiet = 0
		} else if quiet++; quiet == 2 || len(d.leased)+len(d.bound) == 0 {
			return 0
		} else {
			pause = time.Millisecond
		}
		select {
		case <-ctx.Done():
			d.app.complain(err)
			return open
		case <-time.After(pause):
		}
	}
}

func (d *drain) count() (int, error) {
	tree, err := d.app.scanner.Tree(d.process.root)
	if err != nil {
		return 0, err
	}
	var survey port.Survey
	if d.surveyed && !d.looked {
		listening, _ := survey.Listening(tree)
		d.bound = slices.DeleteFunc(withoutInspector(listening, d.process.Index, tree), func(address port.Address) bool {
			return slices.Contains(d.leased, address)
		})
	}
	own, err := survey.Connections(tree, d.bound)
	if err != nil {
		return 0, err
	}
	if !d.looked {
		d.looked, d.first = true, own
	}
	d.first = slices.DeleteFunc(d.first, func(inode uint64) bool {
		_, open := slices.BinarySearch(own, inode)
		return !open
	})
	steered, err := survey.Connections(tree, d.leased)
	return len(d.first) + len(steered), err
}
