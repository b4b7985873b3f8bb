package revision

import (
	"cmp"
	"errors"
	"maps"

	"gpm/ipc"
)

// Origin is the number of the revision that a rollback has made this one from, or else its own.
func (r *Revision) Origin() int { return cmp.Or(r.CopyOf, r.Number) }

// WithEnvOf returns a new revision that has the variables of another, and is otherwise the same.
func (r *Revision) WithEnvOf(other *Revision) *Revision {
	same := *r
	same.Number, same.CopyOf = 0, r.Origin()
	same.Shell, same.Exported, same.Environment = other.Shell, other.Exported, other.Environment
	same.Spec.Env, same.Spec.Environments = other.Spec.Env, other.Spec.Environments
	same.Spec.EnvFile, same.Spec.FilterEnv = other.Spec.EnvFile, other.Spec.FilterEnv
	same.Repeated, same.Withheld = other.Repeated, nil
	same.Env = maps.Clone(other.Env)
	for name, value := range same.Env {
		same.Env[name] = MovePaths(value, other.Folder(), r.Folder())
	}
	// These follow from its settings.
	for _, name := range []string{"PWD", "USER", "LOGNAME", "HOME", "PORT"} {
		if value, had := r.Env[name]; had && (name != "PORT" || r.Spec.Port != 0) {
			same.Env[name] = value
		}
	}
	return &same
}

// Named returns the same revision of an app that has been renamed.
func (r *Revision) Named(name string) *Revision {
	same := *r
	if same.Spec.Name = name; r.Env["name"] == r.Spec.Name {
		same.Env = r.Env.With(ipc.Env{"name": name})
	}
	return &same
}

// CheckGuard refuses the keys of a guarded reload where they cannot work. Its error is an *ipc.KeyError.
func (r *Revision) CheckGuard(spec *ipc.Spec) error {
	key := ""
	switch {
	case len(spec.Canary) > 0:
		key = "canary"
	case spec.Probation > 0:
		key = "probation"
	case spec.CanaryCheck != "":
		key = "canary_check"
	}
	if key == "" || r.Unbuilt != "" || r.Spec.Clustered() && !r.IsJob() {
		return nil
	}
	return &ipc.KeyError{Key: key, Err: errors.New("fork mode and jobs never run an old instance beside a new one, " +
		"so there is nothing to compare or fall back on; give -i N if two of it may run at once")}
}
