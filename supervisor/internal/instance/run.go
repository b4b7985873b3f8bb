package instance

import (
	"context"
	"reflect"
	"time"

	"gpm/supervisor/internal/model"
)

// queue runs functions one at a time. It is the instance's actor, except in tests.
type queue interface {
	Post(func())
	Call(func())
}

// run is the data that the parts of an instance have in common. It reaches nothing outside the instance.
type run struct {
	// These are for any goroutine.
	launch model.Launch
	key    string // of the process's entry in the keeper
	report func(model.Event)
	actor  queue
	// live ends when the instance retires, and with it every check and spawn that is under way.
	live    context.Context
	endLive context.CancelFunc

	// These are set when the process is spawned or adopted, and never change.
	pid     int
	started time.Time

	// The rest belongs to the actor.
	clock           model.Clock
	found, reported model.Findings
	serving         bool // it has had traffic
	retired         bool // it drains, is being stopped, or has exited
	endDrain        context.CancelFunc
}

func newRun(launch model.Launch, key string, report func(model.Event), actor queue) *run {
	r := &run{launch: launch, key: key, report: report, actor: actor, endDrain: func() {}}
	r.live, r.endLive = context.WithCancel(context.Background())
	return r
}

// retire ends the checks, and any drain that is under way.
func (r *run) retire() {
	r.retired = true
	r.endLive()
	r.endDrain()
}

// publish reports the findings if they have changed. The lists in the findings are replaced, and never changed.
func (r *run) publish() {
	if !reflect.DeepEqual(r.found, r.reported) {
		r.reported = r.found
		r.report(r.found)
	}
}

// olderThan reports whether the process has reached an age. If it has not, the actor makes a pass when it has.
func (r *run) olderThan(age time.Duration) bool { return r.clock.Reached(r.started.Add(age)) }

func (r *run) listenTimeout() time.Duration {
	return time.Duration(r.launch.Revision.Spec.ListenTimeout)
}

// mayProbe reports whether the process may yet test a port that it is about to listen on.
func (r *run) mayProbe() bool {
	awaitsPort := r.found.Settling && (r.found.Incomplete || !r.found.Listens)
	return !r.retired && (!r.serving || awaitsPort)
}
