package rollout_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/internal/rollout/task"
)

// A stop waits while the upkeep beside a trial finishes its I/O. If the canary were held meanwhile,
// the reload would report success and the stop would be refused.
func TestAnInterruptedCanaryIsNotHeld(t *testing.T) {
	w := &world{Rand: rand.New(rand.NewPCG(1, 1)), name: "web", now: time.Unix(1e9, 0), calm: true}
	w.files = map[string]ipc.Code{}
	w.ledger = ledger{accepted: map[int]bool{}}
	withCanary := func(*revision.Revision) (*revision.Revision, error) {
		r := w.release(ipc.Cluster)
		r.Script = good
		r.Spec.Canary = ipc.Shares{10}
		return r, nil
	}
	results := map[ipc.Verb]error{}
	submit := func(verb ipc.Verb, t *task.Task, script rollout.Script) {
		t.Callers = []task.Caller{{Done: func(err error) { results[verb] = err }}}
		w.submit(string(verb), t, true, script)
	}
	deploy := func(q rollout.Request) {
		submit(q.Verb, new(task.Task), func(r *rollout.Runner) error { return r.Deploy(q) })
	}
	first, _ := withCanary(nil)
	w.run(model.New(first, new(model.IDs), w.now))
	deploy(rollout.Request{Verb: ipc.Start, Cause: rollout.Added})
	w.pass()
	w.calmDown()

	deploy(rollout.Request{Verb: ipc.Reload, Resolve: withCanary})
	for passes := 0; w.app.Trial == nil || w.app.Trial.Stage != model.Watching; passes++ {
		must(passes < 1000, "the canary never gets traffic")
		w.finishAside()
		for _, p := range w.processes {
			w.advance(p)
		}
		w.now = w.now.Add(100 * time.Millisecond)
		w.pass()
	}
	old := w.processes[0]
	sick := old.findings()
	sick.Unhealthy = true
	w.report(old, sick)
	w.pass()
	must(len(w.asides) > 0, "no upkeep waits beside the trial")

	submit(ipc.Stop, &task.Task{Interrupts: ipc.Stop}, func(r *rollout.Runner) error {
		return r.Stop(rollout.Target{})
	})
	w.now = w.now.Add(time.Minute)
	w.pass()
	w.calmDown()
	if results[ipc.Reload] == nil || results[ipc.Stop] != nil {
		t.Errorf("the reload ends with %v, and the stop with %v", results[ipc.Reload], results[ipc.Stop])
	}
}
