package supervisor

import (
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/store"
)

// ClearSnapshot empties the snapshot of a home. A daemon reads it only to resurrect, so one may be running.
func ClearSnapshot(home string) error { return store.WriteSnapshot(home, []model.Saved{}) }
