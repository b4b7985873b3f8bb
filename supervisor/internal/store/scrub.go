package store

import (
	"maps"
	"slices"

	"gpm/supervisor/internal/revision"
	"gpm/supervisor/secret"
)

// scrubbed returns a revision as it goes to disk, without two kinds of values from its shell.
// The first is a variable that the current revision's shell lacks, such as the token of one CI job.
// The second is the old value of a secret. The keeper still has both kinds, for a rollback.
func scrubbed(r, current *revision.Revision) *revision.Revision {
	clean := r
	for name, value := range r.Shell {
		now, isKept := current.Shell[name]
		if now == value || slices.Contains(r.Repeated, name) || isKept && !isSecret(name, value) {
			continue
		}
		if clean == r {
			clean = new(*r)
			clean.Shell, clean.Env = maps.Clone(r.Shell), maps.Clone(r.Env)
		}
		for _, variables := range []map[string]string{clean.Shell, clean.Env} {
			if variables[name] == value && isKept {
				variables[name] = now
			} else if variables[name] == value {
				delete(variables, name)
			}
		}
		if _, has := clean.Env[name]; !has && r.Env[name] == value && !revision.IsOfSession(name) {
			clean.Withheld = append(slices.Clip(clean.Withheld), name)
			slices.Sort(clean.Withheld)
		}
	}
	return clean
}

func isSecret(name, value string) bool {
	found := secret.Set{}
	found.AddVariable(name, value, secret.Inherited)
	return len(found) > 0
}
