package supervisor

import (
	"strings"

	"gpm/ipc"
	"gpm/supervisor/internal/preload"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/keeper"
)

// addPreload has every Node process of a command load the preload first.
func (s *Supervisor) addPreload(r *revision.Revision, _ *keeper.Command, env ipc.Env) error {
	if !r.Preloads() {
		return nil
	}
	s.installing.Lock()
	defer s.installing.Unlock()
	option, err := preload.Install(s.runRoot(r.Account))
	env["NODE_OPTIONS"] = strings.TrimSpace(option + " " + env["NODE_OPTIONS"])
	return err
}
