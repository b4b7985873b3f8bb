package child

import (
	"slices"
	"strings"

	"gpm/ipc/launch"
	"gpm/supervisor/internal/node/preload"
	"gpm/supervisor/internal/revision"
)

// markGiven adds the list of what gpm has given to the environment of one of a revision's processes.
func markGiven(r *revision.Revision, environment []string) []string {
	var given []string
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); gives(r, name, value) {
			given = append(given, variable)
		}
	}
	return append(environment, launch.ListGiven(given))
}

func gives(r *revision.Revision, name, value string) bool {
	inherited, wasInherited := r.Shell[name]
	switch name {
	case "PATH", "HOME", "USER", "LOGNAME": // Every command needs these variables.
		return false
	case "NODE_OPTIONS":
		return preload.Without(value) != preload.Without(inherited)
	default:
		return !wasInherited || inherited != value || slices.Contains(r.Repeated, name)
	}
}
