package revision

import (
	"slices"

	"gpm/ipc"
	"gpm/ipc/launch"
)

// Inherited names the variables that come unchanged from the shell, and that the app does not declare.
func (r *Revision) Inherited() (names []string) {
	declared := r.Spec.Env.With(r.Spec.Environments[r.Environment])
	for name, value := range r.Env {
		_, own := declared[name]
		if was, had := r.Shell[name]; had && was == value && !own && !slices.Contains(r.Repeated, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Identity returns the variables that say which instance a process is.
func (r *Revision) Identity(id, index int) ipc.Env {
	return launch.Identity(&r.Spec, r.Env, r.Mode(), id, index)
}

// DeclaresPort reports whether the app's own settings or env files set $PORT.
// A $PORT from the shell does not count, as it may be meant for another program.
func (r *Revision) DeclaresPort() bool {
	return r.PortAt(0) != 0 && (r.Env["PORT"] != r.Shell["PORT"] || slices.Contains(r.Repeated, "PORT"))
}
