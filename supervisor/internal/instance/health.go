package instance

import (
	"context"
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
)

// A starting process is checked sooner than health_interval, and less often as it keeps failing.
const firstRecheck, longestRecheck = 25 * time.Millisecond, time.Second

// failuresBeforeWarning is the number of failed checks after which the operator is told what a start waits for.
const failuresBeforeWarning = 7

// listeners is what the health checks need of a process's sockets.
type listeners interface {
	endpoints() endpoints
	survey()
}

// healthChecks decides when the health of one process is checked, and what the results mean. It belongs to the actor.
type healthChecks struct {
	*run
	sockets listeners
	// check makes one check. It has a goroutine of its own.
	check func(context.Context, endpoints) error

	cancel   context.CancelFunc // nil unless a check is under way
	hadPort  bool               // the check under way has a port to reach
	excused  bool               // the check under way has met a heap snapshot
	next     time.Time
	passed   bool // the last check has passed
	failures int  // in a row
}

// startWhenDue starts the next check, unless it is too early or a check is under way.
func (c *healthChecks) startWhenDue() {
	r := c.launch.Revision
	if !r.Checked() {
		return
	}
	e := c.sockets.endpoints()
	_, listens := e.checked()
	if c.cancel != nil && !c.hadPort && listens { // The check may wait on the public port, which nobody serves yet.
		c.cancel()
	}
	if c.cancel != nil || !c.clock.Reached(c.next) {
		return
	}
	limit := time.Duration(r.Spec.HealthTimeout)
	late := fmt.Errorf("no answer within health_timeout (%s)", limit)
	ctx, cancel := context.WithTimeoutCause(c.live, limit, late)
	c.cancel = cancel
	c.hadPort = listens
	go func() {
		err := c.check(ctx, e)
		cancel()
		c.actor.Post(func() { c.finish(err) })
	}()
}

// excuse keeps the result of the check that is under way from counting.
func (c *healthChecks) excuse() { c.excused = c.cancel != nil }

// finish takes the result of a check.
func (c *healthChecks) finish(err error) {
	c.cancel = nil
	c.passed = err == nil
	c.next = c.clock.Now.Add(time.Duration(c.launch.Revision.Spec.HealthInterval))
	switch {
	case c.retired || c.excused:
		c.excused = false
	case err == nil:
		c.noteSuccess()
	default:
		c.noteFailure(err)
	}
}

func (c *healthChecks) noteSuccess() {
	if c.found.Unhealthy {
		c.report(events.ToLog("pid %d is healthy again", c.pid))
	}
	c.failures = 0
	c.found.Sickness = ""
	c.found.Unhealthy = false
}

func (c *healthChecks) noteFailure(err error) {
	spec := &c.launch.Revision.Spec
	c.failures++
	c.found.Sickness = err.Error()
	switch {
	case !c.serving:
		backOff := firstRecheck << min(c.failures-1, 6)
		c.next = c.clock.Now.Add(min(backOff, longestRecheck, time.Duration(spec.HealthInterval)))
		if c.failures == failuresBeforeWarning {
			const failing = "its health check fails, and has until listen_timeout (%s) to pass: %v"
			c.report(events.Warning(failing, spec.ListenTimeout, err))
		}
		c.sockets.survey() // The port to check may have opened since.
	case c.failures >= spec.HealthFailures && !c.found.Unhealthy:
		c.found.Unhealthy = true
		failures := events.Plural(c.failures, "failed check")
		c.report(events.LoggedEvent(ipc.EventUnhealthy, "pid %d is unhealthy after %s in a row: %v", c.pid, failures, err))
	}
}
