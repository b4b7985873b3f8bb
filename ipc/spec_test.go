package ipc

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct {
		key   string
		value any
		want  string
	}{
		{"max_memory_restart", "512M", "512M"},
		{"max_memory_restart", "1.5 GiB", "1.5G"},
		{"maxMemoryRestart", "500mb", "500M"},
		{"max_memory_restart", 2048, "2K"},
		{"kill-timeout", 1600, "1.6s"},
		{"kill_timeout", "30S", "30s"},
		{"kill_signal", "term", "SIGTERM"},
		{"exec_mode", "Cluster_Mode", "cluster"},
		{"autorestart", "FALSE", "false"},
		{"args", `-a "b c" --k="v w" 'x' {"a":"b c"} it's`, `[-a b c --k=v w x {"a":"b c"} it's]`},
		{"watch", "TRUE", "[.]"},
		{"watch", "src/*.{js,ts}", "[src/*.{js,ts}]"},
		{"watch_poll", true, "500ms"},
		{"min_uptime", "1.5d", "36h0m0s"},
		{"args", []any{1, true, "a b"}, "[1 true a b]"},
		{"stop_exit_codes", "0, 2", "[0 2]"},
		{"env", map[string]any{"A": 1.5, "B": []any{"<"}}, `map[A:1.5 B:["<"]]`},
	} {
		spec := DefaultSpec()
		key, _ := FindKey(c.key)
		err := spec.Apply(Settings{c.key: c.value})
		if got := fmt.Sprint(reflect.ValueOf(spec).Field(key.field)); err != nil || got != c.want {
			t.Errorf("%s = %v: got %s, %v; want %s", c.key, c.value, got, err, c.want)
		}
	}
}

func TestBadValuesNameTheirKey(t *testing.T) {
	for key, values := range map[string][]any{
		"instances":          {"many", 1.5, 100000, []any{}},
		"max_memory_restart": {"1X", "-1M", "M", "NaN", "1e400"},
		"min_uptime":         {"soon", -1, "9999h"},
		"kill_signal":        {"SIGNOPE", 0},
		"stop_exit_codes":    {256},
		"env":                {"A=1", map[string]any{"A=B": 1}, map[string]any{"A": "\x00"}},
		"name":               {"all", "12", "-x", "/a/", "a\nb", strings.Repeat("n", 81)},
		"port":               {70000},
	} {
		for _, value := range values {
			spec := DefaultSpec()
			spec.Name, spec.Script, spec.Cwd = "a", "a.js", "/"
			err := spec.Apply(Settings{key: value})
			if err == nil {
				err = spec.Validate()
			}
			if err == nil || !strings.HasPrefix(err.Error(), key+": ") {
				t.Errorf("%s = %v: got %v", key, value, err)
			}
		}
	}
}

func TestSpecSurvivesJSON(t *testing.T) {
	spec := DefaultSpec()
	if err := spec.Apply(Settings{
		"instances":          "max",
		"parallel":           "all",
		"autorestart":        false,
		"min_uptime":         0,
		"max_memory_restart": "3G",
		"args":               []string{"a b", ""},
		"env_live":           Env{"A": "1"},
		"filter_env":         []string{"X"},
		"watch":              true,
		"watch_poll":         true,
	}); err != nil {
		t.Fatal(err)
	}
	var back Spec
	data, _ := json.Marshal(spec)
	if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(back, spec) {
		t.Errorf("%s came back as %+v, %v", data, back, err)
	}
}
