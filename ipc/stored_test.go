package ipc

import (
	"encoding/json"
	"reflect"
	"testing"
)

func storedSpec(t *testing.T, data []byte) (stored StoredSpec) {
	t.Helper()
	if err := json.Unmarshal(data, &stored); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return stored
}

// A new type of key fails here until decodeStored can read it back.
func TestEveryKeyIsReadBackAsItWasStored(t *testing.T) {
	samples := []any{
		true, false, 0, 7, "all", "50%", "fork", "sticky", "empty", "90s", []any{"a b", "c"},
		map[string]any{"A": "b"}, map[string]any{"production": map[string]any{"A": "b"}},
	}
	for _, key := range Keys() {
		taken := 0
		for _, sample := range samples {
			spec := DefaultSpec()
			if spec.Apply(Settings{key.Name: sample}) != nil {
				continue
			}
			taken++
			data, _ := json.Marshal(spec)
			stored := storedSpec(t, data)
			if stored.Unknown != nil || !reflect.DeepEqual(valuesOf(stored.Spec), valuesOf(spec)) {
				t.Errorf("%s = %v is read back as %s", key.Name, sample, valuesOf(stored.Spec)[key.Name])
			}
		}
		if taken == 0 {
			t.Errorf("%s takes none of the samples; add one", key.Name)
		}
	}
}

func TestAStoredSpecIsHeldToNoRule(t *testing.T) {
	const text = `{"nice":30,"min_uptime":"9000h0m0s","balance":"least","later":{"a":1},"log_retain":"all"}`
	stored := storedSpec(t, []byte(text))
	s := stored.Spec
	if s.Nice != 30 || s.MinUptime.String() != "9000h0m0s" || s.Balance != "least" || s.LogRetain != 5 {
		t.Errorf("got %+v", s)
	}
	written := func() (values Values) {
		data, err := json.Marshal(stored)
		if err != nil || json.Unmarshal(data, &values) != nil {
			t.Fatalf("%s: %v", data, err)
		}
		return values
	}
	if values := written(); string(values["later"]) != `{"a":1}` || string(values["log_retain"]) != `"all"` {
		t.Errorf("what could not be read is written as %s", values)
	}
	stored.Spec.LogRetain = 9
	if got := string(written()["log_retain"]); got != "9" {
		t.Errorf("a user's log_retain is written as %s", got)
	}
}
