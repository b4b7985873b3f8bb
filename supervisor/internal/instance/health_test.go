package instance

import (
	"context"
	"errors"
	"testing"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

// healthBench stands in for the actor, the sockets and the process that is checked.
type healthBench struct {
	checks  *healthChecks
	answers chan error
	posted  chan func()
	reports int
}

func (b *healthBench) Post(work func())     { b.posted <- work }
func (b *healthBench) Call(work func())     { work() }
func (b *healthBench) endpoints() endpoints { return endpoints{launch: &b.checks.launch} }
func (b *healthBench) survey()              {}

func newHealthBench(serving bool) *healthBench {
	r := &revision.Revision{Health: revision.Health{Command: "check"}}
	r.Spec = ipc.Spec{
		HealthCheck: "check", HealthFailures: 3,
		HealthInterval: ipc.Duration(10 * time.Second), HealthTimeout: ipc.Duration(time.Hour),
	}
	b := &healthBench{answers: make(chan error), posted: make(chan func(), 1)}
	b.checks = &healthChecks{
		run:     newRun(model.Launch{Revision: r}, "", func(model.Event) { b.reports++ }, b),
		sockets: b,
		check: func(ctx context.Context, _ endpoints) error {
			select {
			case err := <-b.answers:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		},
	}
	b.checks.serving = serving
	return b
}

// start moves the clock on to the next check.
func (b *healthBench) start() {
	b.checks.clock.Now = b.checks.next
	b.checks.startWhenDue()
}

func (b *healthBench) runPosted() {
	work := <-b.posted
	work()
}

func (b *healthBench) answer(results ...error) {
	for _, err := range results {
		b.start()
		b.answers <- err
		b.runPosted()
	}
}

var errSick = errors.New("500")

func TestOnlyFailuresInARowMakeAProcessUnhealthy(t *testing.T) {
	b := newHealthBench(true)
	b.answer(errSick, errSick, nil, errSick, errSick)
	if b.checks.found.Unhealthy || b.reports != 0 {
		t.Fatal("unhealthy too early")
	}
	b.answer(errSick, errSick)
	if !b.checks.found.Unhealthy || b.reports != 1 {
		t.Fatalf("unhealthy: %t, after %d reports", b.checks.found.Unhealthy, b.reports)
	}
	b.answer(nil)
	if found := b.checks.found; found.Unhealthy || found.Sickness != "" || b.reports != 2 {
		t.Errorf("it has not recovered: %q, after %d reports", found.Sickness, b.reports)
	}
}

func TestACheckThatMeetsASnapshotOrAStopDoesNotCount(t *testing.T) {
	b := newHealthBench(true)
	b.answer(errSick, errSick)
	b.start()
	b.checks.excuse()
	b.answers <- errSick
	b.runPosted()
	b.start()
	b.checks.retire() // That ends the check, which has no answer.
	b.runPosted()
	if b.checks.found.Unhealthy || b.checks.failures != 2 {
		t.Errorf("%d failures count", b.checks.failures)
	}
}

func TestAStartingProcessIsCheckedSoonAndIsNeverUnhealthy(t *testing.T) {
	b := newHealthBench(false)
	for _, want := range []time.Duration{25, 50, 100, 200, 400, 800, 1000, 1000} {
		b.answer(errSick)
		if got := b.checks.next.Sub(b.checks.clock.Now); got != want*time.Millisecond {
			t.Errorf("after %d failures, the pause is %s", b.checks.failures, got)
		}
	}
	if b.checks.found.Unhealthy || b.reports != 1 {
		t.Errorf("unhealthy: %t, after %d warnings", b.checks.found.Unhealthy, b.reports)
	}
}
