package hook

import (
	"encoding/json"

	"gpm/ipc"
	"gpm/supervisor/internal/store/saved"
)

// Common reads the hooks for all apps. They are read at each alert, so the daemon need not be told of a change.
func Common(home string) (hooks ipc.Hooks, _ error) {
	err := saved.Hooks(home).Read(func(content []byte) error { return json.Unmarshal(content, &hooks) })
	return hooks, err
}

// SetCommon stores the hooks for all apps.
// It keeps no earlier copy, which would hold a secret that has been taken back.
func SetCommon(home string, hooks ipc.Hooks) error {
	file := saved.Hooks(home)
	if err := file.Write(hooks); err != nil {
		return err
	}
	file.DropPrevious()
	return nil
}
