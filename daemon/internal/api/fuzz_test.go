package api

import (
	"bytes"
	"encoding/json"
	"testing"

	"gpm/ipc"
)

func FuzzBody(f *testing.F) {
	for _, seed := range []string{
		"", "null", "{} {}", "{}]", `{"targets":[null],"signal":"hup"}`,
		`{"apps":[{"spec":{"instances":2}}],"changes":{"a":1e999}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		trimmed := bytes.TrimSpace(data)
		if parseBody(data, new(ipc.Command)) == nil && len(trimmed) > 0 && !json.Valid(trimmed) {
			t.Errorf("%q is taken, and is not JSON", data)
		}
	})
}
