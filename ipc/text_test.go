package ipc

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
)

func FuzzVariablesKeepTheirBytes(f *testing.F) {
	for _, seed := range []string{"", "null", "caf\xe9", "\xff\"\\\n\xfe", `\udce9`, "😀\x80\uFFFD", "\xed\xb3\xa9", "<é>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		type both struct {
			Env  Env
			List Environ
		}
		sent, got := both{Env{"A": text, "B" + text: "b"}, Environ{text, "b"}}, both{}
		data, err := json.MarshalIndent(sent, "", " ")
		if err == nil {
			err = json.Unmarshal(data, &got)
		}
		if err != nil || CheckJSON(data) != nil || !maps.Equal(got.Env, sent.Env) || !slices.Equal(got.List, sent.List) {
			t.Errorf("%q came back from %s as %q, %v", sent, data, got, err)
		}
	})
}

func TestOnlyALoneSurrogateIsAByte(t *testing.T) {
	var env Env
	err := json.Unmarshal([]byte(`{"A": "\ud83d\udce9\uDCE9\\udce9", "B": null}`), &env)
	if want := (Env{"A": "📩\xe9\\udce9", "B": ""}); err != nil || !maps.Equal(env, want) {
		t.Errorf("%q, %v", env, err)
	}
	for command, refused := range map[string]bool{
		`{"shell": {"A": "\udce9"}}`:              false,
		`{"changes": {"args": ["\ud83d\udce9"]}}`: false,
		`{"changes": {"args": ["\\udce9"]}}`:      false,
		`{"changes": {"args": ["\udce9"]}}`:       true,
	} {
		if err := CheckEscapes([]byte(command)); (err != nil) != refused {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func TestTheClientNamesATextThatIsNotUTF8(t *testing.T) {
	const word = "secr\xe9t"
	for place, command := range map[string]Command{
		"changes.args[1]":       {Changes: Settings{"args": []string{"a", word}}},
		"apps[0].spec.cwd":      {Apps: []Declaration{{Spec: Spec{Cwd: word}}}},
		"apps[0].spec.env.WORD": {Apps: []Declaration{{Spec: Spec{Env: Env{"WORD": word}}}}},
	} {
		_, err := NewClient(t.TempDir()).Run(t.Context(), Start, command, nil)
		if !strings.HasPrefix(err.Error(), place+" is not UTF-8") || strings.Contains(err.Error(), "secr") {
			t.Errorf("%s: %v", place, err)
		}
	}
}
