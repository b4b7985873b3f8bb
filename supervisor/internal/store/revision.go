package store

import (
	"encoding/json"

	"gpm/ipc"
	"gpm/ipc/unknown"
	"gpm/supervisor/internal/revision"
)

// revisionRecord is a revision as it is stored, both in the keeper and on disk.
type revisionRecord struct {
	*revision.Revision
	// Spec hides the revision's own, which package json would pass to the parser for users' input.
	Spec ipc.StoredSpec `json:"spec"`
	migrationMarks
}

func encodeRevision(r *revision.Revision) json.RawMessage {
	record := revisionRecord{r, ipc.StoredSpec{Spec: r.Spec, Unknown: r.UnknownSettings}, migrated}
	return r.Unknown.AddTo(encode(record), record)
}

// decodeRevision is the only way in for a stored revision.
func decodeRevision(data []byte) (*revision.Revision, error) {
	r := new(revision.Revision)
	record := revisionRecord{Revision: r}
	if err := json.Unmarshal(data, &record); err != nil {
		return nil, err
	}
	r.Spec, r.UnknownSettings, r.Unknown = record.Spec.Spec, record.Spec.Unknown, unknown.Find(data, record)
	migrate(r, record.migrationMarks)
	return r, nil
}
