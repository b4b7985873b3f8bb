package store

import (
	"encoding/json"
	"fmt"

	"gpm/ipc/unknown"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

// savedRecord is an app as it is stored in its file and in the snapshot.
type savedRecord struct {
	*model.Saved
	durableStates
	Revisions map[int]json.RawMessage `json:"Revisions"`
}

func savedRecordOf(app *model.Saved) savedRecord {
	record := savedRecord{app, durableStatesOf(&app.Durable), map[int]json.RawMessage{}}
	for number, r := range app.Revisions {
		record.Revisions[number] = encodeRevision(scrubbed(r, app.Revisions[app.Current]))
	}
	return record
}

// MarshalJSON writes the app's unknown keys too.
func (s savedRecord) MarshalJSON() ([]byte, error) {
	type fields savedRecord // This type lacks MarshalJSON, so encode does not recurse.
	return s.Unknown.AddTo(encode(fields(s)), s), nil
}

// parse decodes a savedRecord, checks it, and migrates it.
func parse(content []byte) (*model.Saved, error) {
	app := &model.Saved{Revisions: map[int]*revision.Revision{}}
	record := savedRecord{Saved: app}
	keys, err := unknown.Decode(content, &record)
	if err != nil {
		return nil, err
	}
	record.restore(&app.Durable)
	app.Unknown = keys
	for number, data := range record.Revisions {
		r, err := decodeRevision(data)
		if err != nil {
			return nil, fmt.Errorf("revision %d: %w", number, err)
		}
		app.Revisions[number] = r
	}
	if err := app.Validate(); err != nil {
		return nil, err
	}
	migrateRejections(&app.Durable, app.Revisions)
	return app, nil
}
