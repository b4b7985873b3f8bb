package sequence

import (
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/rollout"
)

// Deploys makes each step wait until the apps that its app depends on are ready.
// If the dependencies form a cycle, Deploys returns the names along the cycle, and leaves the steps as they were.
func Deploys(steps []*Step) (cycle []string) {
	if cycle = order(steps, dependenciesFirst); cycle != nil {
		for _, s := range steps {
			s.after, s.before = nil, nil
		}
		return cycle
	}
	for _, s := range steps {
		deploy := s.Script
		s.Script = func(r *rollout.Runner) error {
			failed, err := s.awaitEarlier(r)
			if err != nil {
				return err
			}
			if failed != nil {
				return r.HoldBack(failed)
			}
			if err := deploy(r); err != nil || !s.IsAwaited() {
				return err
			}
			return r.SatisfyDependents()
		}
	}
	return nil
}

// Stops makes each app stop only after the apps that depend on it have stopped.
func Stops(steps []*Step) {
	order(steps, dependentsFirst) // Failed reloads can leave a cycle, which must not prevent a stop.
	for _, s := range steps {
		stop := s.Script
		s.Script = func(r *rollout.Runner) error {
			// A stop is never cancelled, and goes ahead even if an earlier stop has failed.
			_, _ = s.awaitEarlier(r)
			return stop(r)
		}
	}
}

// Resurrections gives each step the script of a resurrect. isStartDue reports whether an app has never started.
func Resurrections(steps []*Step, isStartDue func(*Step) bool) {
	order(steps, dependenciesFirst)
	for _, s := range steps {
		mustSucceed := slices.ContainsFunc(s.before, isStartDue)
		s.Script = func(r *rollout.Runner) error {
			err := r.Resurrect(func() (*ipc.Error, error) { return s.awaitEarlier(r) })
			switch {
			case err != nil || !s.IsAwaited():
				return err
			case mustSucceed:
				return r.SatisfyDependents()
			}
			return r.AwaitOneOff()
		}
	}
}

type direction int

const (
	dependenciesFirst direction = iota
	dependentsFirst
)

// order makes the steps wait for each other as depends_on says.
// It leaves out each wait that would close a cycle, and returns the names along one such cycle.
func order(steps []*Step, first direction) (cycle []string) {
	waits := waitsOf(steps, first)
	var path []string
	onPath, seen := map[*Step]bool{}, map[*Step]bool{}
	var visit func(*Step)
	visit = func(s *Step) {
		if seen[s] {
			return
		}
		seen[s], onPath[s] = true, true
		path = append(path, s.Name)
		for _, earlier := range waits[s] {
			visit(earlier)
			if onPath[earlier] {
				cycle = append(slices.Clone(path[slices.Index(path, earlier.Name):]), earlier.Name)
			} else if s.Role != AddedOnly {
				s.after = append(s.after, earlier)
				earlier.before = append(earlier.before, s)
			}
		}
		onPath[s] = false
		path = path[:len(path)-1]
	}
	for _, s := range steps {
		visit(s)
	}
	return cycle
}

// waitsOf lists, for each step, the steps that should come first.
func waitsOf(steps []*Step, first direction) map[*Step][]*Step {
	byName := map[string]*Step{}
	waits := map[*Step][]*Step{}
	for _, s := range steps {
		byName[s.Name] = s
	}
	for _, s := range steps {
		for _, name := range s.DependsOn {
			switch dependency := byName[name]; {
			case dependency == nil:
			case first == dependenciesFirst:
				waits[s] = append(waits[s], dependency)
			default:
				waits[dependency] = append(waits[dependency], s)
			}
		}
	}
	return waits
}
