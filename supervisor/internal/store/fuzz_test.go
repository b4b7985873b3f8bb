package store

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// A record that parse accepts has all that the daemon looks up, and can be saved again unchanged.
func FuzzRecord(f *testing.F) {
	files, _ := filepath.Glob("../../testdata/*/state/*.json")
	for _, file := range files {
		var saved struct{ Content json.RawMessage }
		if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &saved) != nil {
			f.Fatal(file, err)
		}
		f.Add([]byte(saved.Content))
		f.Add(bytes.ReplaceAll(saved.Content, []byte(`"Number":1,"Count":1`), []byte(`"Number":1,"Count":-1`)))
	}
	f.Add([]byte(`{"Count":1,"Slots":[null],"Revisions":{"0":null}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		r, err := parse(content)
		if err != nil {
			return
		}
		for _, each := range r.Revisions {
			if each.Count < 1 || each.Spec.Name != r.Name() {
				t.Errorf("revision %d of %q has %d instances of %q", each.Number, r.Name(), each.Count, each.Spec.Name)
			}
		}
		saved, err := json.Marshal(savedRecordOf(r))
		if err == nil {
			r, err = parse(saved)
		}
		if again, _ := json.Marshal(savedRecordOf(r)); err != nil || !bytes.Equal(again, saved) {
			t.Errorf("%s comes back as %s, %v", saved, again, err)
		}
	})
}
