package hook

import (
	"testing"

	"gpm/ipc"
	"gpm/supervisor/internal/store/fixture"
)

func TestReleasedHooksOpenWhole(t *testing.T) {
	fixture.OpensWhole[fixture.File[ipc.Hooks]](t, "../../testdata/home-*/hooks.json")
}
