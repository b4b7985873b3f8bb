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
	// Spec hides the revision's Spec field, which package json would pass to the strict parser of users' input.
	Spec ipc.StoredSpec `json:"spec"`
	migrationMarks
}

func encodeRevision(r *revision.Revision) json.RawMessage {
	record := revisionRecord{r, ipc.StoredSpec{Spec: r.Spec, Unknown: r.UnknownSettings}, migrated}
	return r.Unknown.AddTo(encode(record), record)
}

// decodeRevision decodes and migrates a revision. Every stored revision is read through this function.
func decodeRevision(data []byte) (*revision.Revision, error) {
	r := new(revision.Revision)
	record := revisionRecord{Revision: r}
	keys, err := unknown.Decode(data, &record)
	if err != nil {
		return nil, err
	}
	r.Spec, r.UnknownSettings = record.Spec.Spec, record.Spec.Unknown
	r.Unknown = keys
	migrate(r, record.migrationMarks)
	return r, nil
}
