package sequence

import (
	"slices"
	"sync"

	"gpm/supervisor/internal/rollout"
)

// transaction collects the votes of the steps of `reload --atomic`.
type transaction struct {
	steps []*Step

	mu sync.Mutex
	// failed names the first app that has failed.
	failed   string
	allReady bool
}

// member is one step's view of the transaction.
type member struct {
	*transaction
	step *Step
}

// Atomic makes the steps that deploy succeed or fail together. Call it after Deploys.
// isNew reports whether a step adds its app. If the transaction fails, such an app is deleted again.
func Atomic(steps []*Step, isNew func(*Step) bool) {
	t := new(transaction)
	for _, s := range steps {
		if s.Role == Dependency {
			continue
		}
		t.steps = append(t.steps, s)
		s.member = &member{t, s}
		deploy := s.Script
		added := isNew(s)
		s.Script = func(r *rollout.Runner) error { return r.Atomically(s.member, added, deploy) }
	}
}

// Vote records the step's vote, and wakes all steps. A vote cannot change an outcome that is already decided.
func (m *member) Vote(ready bool) {
	m.record(ready)
	for _, s := range m.steps {
		s.Wake()
	}
}

func (m *member) record(ready bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ready {
		m.step.voted.Store(true)
	}
	switch {
	case m.failed != "" || m.allReady:
	case !ready:
		m.failed = m.step.Name
	default:
		m.allReady = !slices.ContainsFunc(m.steps, func(s *Step) bool { return !s.voted.Load() })
	}
}

func (m *member) Outcome() (failed string, allReady bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failed, m.allReady
}
