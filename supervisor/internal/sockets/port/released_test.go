package port

import (
	"testing"

	"gpm/supervisor/internal/store/fixture"
)

func TestReleasedRecordsOpenWhole(t *testing.T) {
	fixture.OpensWhole[record](t, "testdata/keeper-*/sockets.jsonl")
}
