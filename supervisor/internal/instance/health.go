package instance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/hook"
	"gpm/supervisor/internal/instance/health"
)

// A newcomer is checked sooner than health_interval, and less often as it keeps failing.
const firstRecheck, longestRecheck = 25 * time.Millisecond, time.Second

// healthChecks is what the health checks of one process have found.
type healthChecks struct {
	cancel   context.CancelFunc // nil unless one is under way
	next     time.Time
	aimed    bool // the one under way has a port to reach
	excused  bool // and has met a heap snapshot
	passed   bool // the last one
	failures int  // in a row
}

// checkHealth starts the next check when that is due.
func (i *Instance) checkHealth() {
	c, r := &i.healthChecks, i.launch.Revision
	if !r.Checked() {
		return
	}
	e := i.sockets.endpoints()
	_, listens := e.checked()
	if c.cancel != nil && !c.aimed && listens { // It may wait on the public port, which nobody serves yet.
		c.cancel()
	}
	if c.cancel != nil || !i.clock.Reached(c.next) {
		return
	}
	limit := time.Duration(r.Spec.HealthTimeout)
	late := fmt.Errorf("no answer within health_timeout (%s)", limit)
	ctx, cancel := context.WithTimeoutCause(context.Background(), limit, late)
	c.cancel, c.aimed = cancel, listens
	go func() {
		err := i.probe(ctx, e)
		cancel()
		i.actor.Post(func() { i.checked(err) })
	}()
}

// probe has a goroutine of its own.
func (i *Instance) probe(ctx context.Context, e endpoints) error {
	check := i.launch.Revision.Health
	if check.URL != "" {
		return health.Get(ctx, i.dialer(e), check.URL)
	}
	output, err := i.runAgainst(ctx, e, check.Command)
	if err != nil && len(output) > 0 {
		return fmt.Errorf("%w: %s", err, output[len(output)-1])
	}
	return err
}

func (i *Instance) dialer(e endpoints) health.Dial {
	return func(ctx context.Context) (net.Conn, error) {
		address, listens := e.checked()
		if !listens {
			return nil, errors.New("it listens on no port")
		}
		return i.group.needs.Ports.Dial(ctx, i.key, address)
	}
}

// runAgainst runs a command line whose $PORT leads to this process alone. Its requests do not count.
func (i *Instance) runAgainst(ctx context.Context, e endpoints, line string) ([]string, error) {
	r := i.launch.Revision
	env := r.Identity(i.launch.ID, i.launch.Index)
	env["GPM_PID"] = strconv.Itoa(i.child.Root.PID)
	if _, listens := e.checked(); listens {
		tunnel, err := health.Tunnel(ctx, func(ctx context.Context) (net.Conn, error) {
			conn, err := i.dialer(e)(ctx)
			if err == nil {
				i.claim(ctx, conn)
			}
			return conn, err
		})
		if err != nil {
			return nil, err
		}
		env["PORT"] = strconv.Itoa(tunnel)
	}
	return hook.Hook{Revision: r, Line: line, Env: env}.Run(ctx, i.group.needs.Spawner)
}

// claim tells the preloads that a connection is gpm's own, before anything is sent on it.
func (i *Instance) claim(ctx context.Context, conn net.Conn) {
	if from, isTCP := conn.LocalAddr().(*net.TCPAddr); isTCP {
		preloads := i.attached()
		for _, preload := range preloads {
			_ = preload.Send(channel.Message{Type: channel.Own, Port: from.AddrPort().Port()}) // It may have hung up.
		}
		channel.AwaitHeard(ctx, preloads)
	}
}

func (i *Instance) checked(err error) {
	const wondering = 7 // failures, by when the operator wonders
	spec, c, f, pid := &i.launch.Revision.Spec, &i.healthChecks, &i.found, i.child.Root.PID
	pause := time.Duration(spec.HealthInterval)
	c.cancel, c.passed, c.next = nil, err == nil, i.clock.Now.Add(pause)
	if i.retired || c.excused {
		c.excused = false
		return
	} else if err == nil {
		if f.Unhealthy {
			i.report(events.Note("pid %d is healthy again", pid))
		}
		c.failures, f.Sickness, f.Unhealthy = 0, "", false
		return
	}
	c.failures, f.Sickness = c.failures+1, err.Error()
	switch {
	case !i.serving:
		c.next = i.clock.Now.Add(min(firstRecheck<<min(c.failures-1, 6), longestRecheck, pause))
		if c.failures == wondering {
			const failing = "its health check fails, and has until listen_timeout (%s) to pass: %v"
			i.report(events.Warn(failing, spec.ListenTimeout, err))
		}
		i.sockets.survey() // The port to check may have opened since.
	case c.failures >= spec.HealthFailures && !f.Unhealthy:
		f.Unhealthy = true
		failures := events.Plural(c.failures, "failed check")
		i.report(events.Record(ipc.EventUnhealthy, "pid %d is unhealthy after %s in a row: %v", pid, failures, err))
	}
}
