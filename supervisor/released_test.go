package supervisor

import (
	"testing"

	"gpm/supervisor/internal/fixture"
)

func TestReleasedRecordsOpenWhole(t *testing.T) {
	fixture.OpensWhole[state](t, "testdata/keeper-*/apps.jsonl")
	fixture.OpensWhole[process](t, "testdata/keeper-*/processes.jsonl")
	fixture.OpensWhole[struct {
		Content record `json:"content"`
		Format  int    `json:"format"`
	}](t, "testdata/format-*/state/*.json")
}
