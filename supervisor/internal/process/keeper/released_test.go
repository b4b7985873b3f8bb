package keeper

import (
	"testing"

	"gpm/supervisor/internal/store/fixture"
)

func TestTheReleasedProtocolOpensWhole(t *testing.T) {
	fixture.OpensWhole[message](t, "testdata/protocol-*/messages.jsonl")
	fixture.OpensWhole[handover](t, "testdata/protocol-*/handover.jsonl")
}
