package revision

import (
	"testing"

	"gpm/supervisor/internal/fixture"
)

func TestReleasedRevisionsOpenWhole(t *testing.T) {
	fixture.OpensWhole[Revision](t, "testdata/keeper-*/revisions.jsonl")
}
