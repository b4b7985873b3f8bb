package supervisor

import (
	"strings"
	"testing"

	"gpm/supervisor/internal/fixture"
	"gpm/supervisor/keeper"
)

func TestReleasedRecordsOpenWhole(t *testing.T) {
	fixture.OpensWhole[state](t, "testdata/keeper-*/apps.jsonl")
	fixture.OpensWhole[process](t, "testdata/keeper-*/processes.jsonl")
	fixture.OpensWhole[struct {
		Content record `json:"content"`
		Format  int    `json:"format"`
	}](t, "testdata/format-*/state/*.json")
}

func TestARecordOfALaterFormatIsRefused(t *testing.T) {
	_, err := new(Supervisor).restore("app", []keeper.Entry{{Key: "app", Record: []byte(`{"Format":1000}`)}})
	if err == nil || !strings.Contains(err.Error(), "a later version of gpm") {
		t.Error(err)
	}
}
