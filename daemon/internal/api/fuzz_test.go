package api

import (
	"bytes"
	"encoding/json"
	"testing"

	"gpm/ipc"
)

func FuzzBody(f *testing.F) {
	for _, seed := range []string{"", "null", "{} {}", "{}]", `{"targets":[null],"signal":"hup"}`, `{"apps":[{"spec":{"instances":2}}],"changes":{"a":1e999}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if parseBody(data, new(ipc.Command)) == nil && len(bytes.TrimSpace(data)) > 0 && !json.Valid(bytes.TrimSpace(data)) {
			t.Errorf("%q is taken, and is not JSON", data)
		}
	})
}
