package ipc_test

import (
	"encoding/json"
	"strings"
	"testing"

	"gpm/ipc"
)

func TestARangeOfInstancesIsTwoNumbersInJSON(t *testing.T) {
	for given, want := range map[string]string{
		"2..8":        `"instances":8,"instance_var":"NODE_APP_INSTANCE","min_instances":2`,
		"0 .. MAX":    `"instances":0,"instance_var":"NODE_APP_INSTANCE","min_instances":0`,
		"1..-1":       `"instances":-1,"instance_var":"NODE_APP_INSTANCE","min_instances":1`,
		"3":           `"instances":3,"instance_var":"NODE_APP_INSTANCE","balance"`,
		"8..2":        "write the low end first",
		"5000..max":   "write the low end first",
		"0..0":        "is not a range",
		"..4":         "is not a range",
		"-1..4":       "is not a range",
		"2..":         "is not a range",
		"1...4":       "is not a number of instances",
		"1..2..3":     "is not a number of instances",
		"1..99999999": "is not a number of instances",
	} {
		spec := ipc.DefaultSpec()
		err := spec.Apply(ipc.Settings{"name": "web", "script": "web.js", "cwd": "/", "instances": "1..2"})
		if err == nil {
			err = spec.Apply(ipc.Settings{"Instances": given})
		}
		if err == nil {
			err = spec.Validate()
		}
		var again ipc.Spec
		got, _ := json.Marshal(spec)
		if err == nil {
			err = json.Unmarshal(got, &again)
		}
		got, _ = json.Marshal(again)
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%q gives %s", given, got)
		}
	}
}
