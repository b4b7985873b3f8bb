package why

import (
	"testing"

	"gpm/ipc"
	"gpm/supervisor/internal/fixture"
)

func TestReleasedCrashesOpenWhole(t *testing.T) {
	fixture.OpensWhole[fixture.File[ipc.Story]](t, "../../testdata/home-*/crashes/*.json")
}
