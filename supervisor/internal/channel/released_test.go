package channel

import (
	"testing"

	"gpm/supervisor/internal/store/fixture"
)

func TestReleasedMessagesOpenWhole(t *testing.T) {
	fixture.OpensWhole[Message](t, "testdata/released.jsonl")
}
