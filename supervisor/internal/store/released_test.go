package store

import (
	"strings"
	"testing"

	"gpm/supervisor/internal/fixture"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/keeper"
)

func TestReleasedRecordsOpenWhole(t *testing.T) {
	fixture.OpensWhole[appRecord](t, "../../testdata/keeper-*/apps.jsonl")
	fixture.OpensWhole[processRecord](t, "../../testdata/keeper-*/processes.jsonl")
	fixture.OpensWhole[struct {
		Content model.Saved `json:"content"`
		Format  int         `json:"format"`
	}](t, "../../testdata/format-*/state/*.json")
}

func TestARecordOfALaterFormatIsRefused(t *testing.T) {
	_, err := Open([]keeper.Entry{{Key: "app", Record: []byte(`{"Format":1000}`)}})
	if err == nil || !strings.Contains(err.Error(), "a later version of gpm") {
		t.Error(err)
	}
}
