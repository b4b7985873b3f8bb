package systemd

import (
	"time"

	"gpm/ipc"
)

const (
	// stopDrain is the supervisor's longest drain in a stop.
	stopDrain = 5 * time.Second
	// leastStopTimeout can be generous, because a stop ends as soon as the apps have gone.
	leastStopTimeout = 5 * time.Minute
)

// StopTimeout returns enough time to stop the apps, with room for apps that are added later.
func StopTimeout(apps []ipc.App) time.Duration {
	return max(leastStopTimeout, 2*longestStop(apps).Round(time.Second))
}

// longestStop returns the time to stop the slowest chain of depends_on.
// Apps stop in parallel, but each app stops after its dependents.
func longestStop(apps []ipc.App) (longest time.Duration) {
	specs, chains := map[string]ipc.Spec{}, map[string]time.Duration{}
	for _, app := range apps {
		specs[app.Name] = app.Spec
	}
	var chain func(string) time.Duration
	chain = func(name string) time.Duration {
		spec, exists := specs[name]
		if _, seen := chains[name]; exists && !seen {
			chains[name] = 0 // Failed reloads can leave a cycle.
			var rest time.Duration
			for _, dependency := range spec.DependsOn {
				rest = max(rest, chain(dependency))
			}
			chains[name] = stopDrain + spec.LongestKillTimeout() + rest
		}
		return chains[name]
	}
	for _, app := range apps {
		longest = max(longest, chain(app.Name))
	}
	return longest
}
