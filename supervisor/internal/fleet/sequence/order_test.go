package sequence

import (
	"slices"
	"testing"

	"gpm/ipc"
	"gpm/supervisor/internal/rollout"
)

// After a cycle, a renamed app's step is dispatched alone. It must not wait for steps that never run.
func TestACycleLeavesTheStepsUnordered(t *testing.T) {
	newStep := func(name, dependency string) *Step {
		spec := &ipc.Spec{Name: name, DependsOn: []string{dependency}}
		return NewStep(spec, func(*rollout.Runner) error { return nil })
	}
	steps := []*Step{newStep("web", "db"), newStep("db", "cache"), newStep("cache", "db")}
	if cycle := Deploys(steps); !slices.Equal(cycle, []string{"db", "cache", "db"}) {
		t.Errorf("the cycle is %v", cycle)
	}
	for _, s := range steps {
		if len(s.After()) > 0 || s.IsAwaited() {
			t.Errorf("%s is still ordered", s.Name)
		}
	}
}
