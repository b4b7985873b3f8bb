package store

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/store/fixture"
)

// migratedAway is the stored text that migrations remove on purpose. migrate_test.go checks what replaces the text.
var migratedAway = []string{
	`,"kill_signal":"SIGINT"`, `,"kill_timeout":"5s"`, `,"Stdin":"open"`, `,"ChecksAccept":true`, `,"Consistent":true`,
	`,"Renamed":true`,
}

// These two types drop unknown keys, so a released key that is kept but no longer understood counts as lost.
type (
	understoodRevision struct{ r *revision.Revision }
	understoodApp      struct{ app *model.Saved }
)

func (u *understoodRevision) UnmarshalJSON(data []byte) (err error) {
	u.r, err = decodeRevision(data)
	return err
}

func (u *understoodRevision) MarshalJSON() ([]byte, error) {
	u.r.Unknown, u.r.UnknownSettings = nil, nil
	return encodeRevision(u.r), nil
}

func (u *understoodApp) UnmarshalJSON(data []byte) (err error) {
	u.app, err = parse(data)
	return err
}

func (u *understoodApp) MarshalJSON() ([]byte, error) {
	u.app.Unknown = nil
	for _, r := range u.app.Revisions {
		r.Unknown, r.UnknownSettings = nil, nil
	}
	return json.Marshal(savedRecordOf(u.app))
}

func TestReleasedRecordsOpenWhole(t *testing.T) {
	fixture.OpensWhole[appRecord](t, "../../testdata/keeper-*/apps.jsonl", migratedAway...)
	fixture.OpensWhole[processRecord](t, "../../testdata/keeper-*/processes.jsonl")
	fixture.OpensWhole[understoodRevision](t, "../../testdata/keeper-*/revisions.jsonl", migratedAway...)
}

func TestReleasedFilesOpenWhole(t *testing.T) {
	fixture.OpensWhole[fixture.File[understoodApp]](t, "../../testdata/*/state/*.json", migratedAway...)
	fixture.OpensWhole[fixture.File[[]understoodApp]](t, "../../testdata/*/snapshot.json", migratedAway...)
}

func TestARecordOfALaterFormatIsRefused(t *testing.T) {
	_, err := Open([]keeper.Entry{{Key: "app", Record: fmt.Appendf(nil, `{"Format":%d}`, format+1)}})
	if err == nil || !strings.Contains(err.Error(), "a later version of gpm") {
		t.Error(err)
	}
}
