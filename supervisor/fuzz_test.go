package supervisor

import (
	"bytes"
	"encoding/json"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpm/ipc"
)

// A record that is taken has what the daemon indexes by, and can be saved again.
func FuzzRecord(f *testing.F) {
	files, _ := filepath.Glob("testdata/format-*/state/*.json")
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
		r, err := parseRecord(content)
		if err != nil {
			return
		}
		for _, each := range r.Revisions {
			if each.Count < 1 || each.Count > ipc.MaxInstances || each.Spec.Name != r.name() {
				t.Errorf("revision %d of %q has %d instances of %q", each.Number, r.name(), each.Count, each.Spec.Name)
			}
		}
		saved, err := json.Marshal(r)
		if err == nil {
			r, err = parseRecord(saved)
		}
		if again, _ := json.Marshal(r); err != nil || !bytes.Equal(again, saved) {
			t.Errorf("%s comes back as %s, %v", saved, again, err)
		}
	})
}

func FuzzScale(f *testing.F) {
	for _, seed := range []string{"3", "+2", "-4", "0", "4097", "+9223372036854775807", "-9223372036854775808", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const now = 4
		want, valid := new(big.Int).SetString(text, 10)
		if valid && strings.ContainsAny(text[:1], "+-") {
			want.Add(want, big.NewInt(now))
		}
		valid = valid && want.Sign() > 0 && want.Cmp(big.NewInt(ipc.MaxInstances)) <= 0
		if count, err := scaled(now, text); valid != (err == nil) || valid && int64(count) != want.Int64() {
			t.Errorf("%q gives %d, %v; want %s", text, count, err, want)
		}
	})
}
