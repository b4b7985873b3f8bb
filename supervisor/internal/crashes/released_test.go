package crashes

import (
	"testing"

	"gpm/ipc"
	"gpm/supervisor/internal/store/fixture"
)

func TestReleasedCrashesOpenWhole(t *testing.T) {
	fixture.OpensWhole[fixture.File[ipc.Story]](t, "../../testdata/home-*/crashes/*.json")
}
