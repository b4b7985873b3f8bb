package fleet

import (
	"slices"
	"sync"

	"gpm/supervisor/internal/rollout"
)

// transaction is the jobs of `reload --atomic`.
type transaction struct {
	jobs []*job

	mu       sync.Mutex
	failed   string // the first app that did
	allReady bool
}

// member is one job's view of it.
type member struct {
	*transaction
	job *job
}

// makeAtomic has the jobs that deploy succeed or fail together.
func makeAtomic(jobs []*job) {
	t := new(transaction)
	for _, j := range jobs {
		if deploy, added := j.script, j.app == nil; !j.implied {
			t.jobs, j.key, j.member = append(t.jobs, j), nil, &member{t, j}
			j.script = func(r *rollout.Runner) error { return r.Atomically(j.member, added, deploy) }
		}
	}
}

// Vote changes nothing once there is an outcome.
func (m *member) Vote(ready bool) {
	m.mu.Lock()
	if ready {
		m.job.ready.Store(true)
	}
	switch {
	case m.failed != "" || m.allReady:
	case !ready:
		m.failed = m.job.name()
	default:
		m.allReady = !slices.ContainsFunc(m.jobs, func(j *job) bool { return !j.ready.Load() })
	}
	m.mu.Unlock()
	for _, j := range m.jobs {
		j.app.Wake()
	}
}

func (m *member) Outcome() (failed string, allReady bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failed, m.allReady
}
