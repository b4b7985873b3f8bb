package channel

import (
	"testing"

	"gpm/supervisor/internal/fixture"
)

func TestReleasedMessagesOpenWhole(t *testing.T) {
	fixture.OpensWhole[Message](t, "testdata/released.jsonl")
}
