package systemd

import (
	"fmt"
	"testing"
)

func TestKillsAtLogout(t *testing.T) {
	for _, c := range []struct {
		all                 bool
		only, spared, login string
		want                bool
	}{
		{false, ``, ``, "deploy", false},
		{true, ``, ``, "deploy", true},
		{true, ``, ``, "root", false},
		{true, ``, `"deploy"`, "deploy", false},
		{true, ``, `"deploy"`, "root", true},
		{true, `"guest"`, ``, "deploy", false},
		{false, `"deploy"`, ``, "deploy", true},
	} {
		const form = `{"type":"b","data":%t}` + "\n" + `{"type":"as","data":[%s]}` + "\n" + `{"type":"as","data":[%s]}`
		if killsAtLogout(fmt.Appendf(nil, form, c.all, c.only, c.spared), c.login) != c.want {
			t.Errorf("%+v is judged wrongly", c)
		}
	}
	if killsAtLogout(nil, "deploy") {
		t.Error("no answer is taken for a yes")
	}
}
