package supervisor

import (
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/store"
)

// ClearSnapshot empties the snapshot of a home. A daemon may be running: it reads the snapshot only to resurrect.
func ClearSnapshot(home string) error { return store.WriteSnapshot(home, []model.Saved{}) }
