package web

import (
	"strings"
	"testing"

	"gpm/ipc"
)

func TestAValueIsMaskedInEachFormThatALogGivesIt(t *testing.T) {
	app := ipc.App{Env: ipc.Env{"DB": "postgres://u:p%40SECRET@db/x", "ODD": `a\"SECRET'`}}
	app.Spec.Args = []string{"--token", "tok_SECRET", "--key=key_SECRET"}
	mask := masker(&app, []ipc.App{{Env: ipc.Env{"OLD": "old_SECRET_and_more"}}}, nil)
	for _, line := range []string{
		"tok_SECRET", "key_SECRET", "password: 'p%40SECRET'", "p@SECRET", `a\\"SECRET'`, "old_SECRET_and_more",
		strings.Repeat("x", 990) + "old_SECRET…",
	} {
		if masked := mask(line); strings.Contains(masked, "SECRET") {
			t.Errorf("%.40q", masked[max(len(masked)-40, 0):])
		}
	}
}
