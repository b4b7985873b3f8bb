package store

import (
	"fmt"
	"slices"
	"testing"

	"gpm/ipc"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

func TestRejectionsAreTakenFromAnOldHistory(t *testing.T) {
	revisions := map[int]*revision.Revision{
		1: {Number: 1, Cwd: "/good"}, 2: {Number: 2, Cwd: "/rolled-back"}, 3: {Number: 3, Cwd: "/failed"},
	}
	app := model.Durable{Current: 1, Proven: true, History: model.History{
		{Revision: 1, Outcome: ipc.Deployed},
		{Revision: 2, Outcome: ipc.Deployed},
		{Revision: 1, Outcome: ipc.Deployed, Cause: string(ipc.Rollback)},
		{Revision: 3, Outcome: ipc.Failed},
		{Revision: 1, Outcome: ipc.Failed},
	}}
	migrateRejections(&app, revisions)
	want := model.Rejections{
		{Folder: "/rolled-back", Reason: model.RolledBack}, {Folder: "/failed", Reason: model.Failed},
	}
	if !slices.Equal(app.Rejections, want) {
		t.Errorf("got %v, want %v", app.Rejections, want)
	}

	app.Rejections = model.Rejections{}
	migrateRejections(&app, revisions)
	if len(app.Rejections) > 0 {
		t.Errorf("an app that keeps rejections was migrated again: %v", app.Rejections)
	}
}

func TestARevisionIsMigratedOnce(t *testing.T) {
	const (
		oldDefaults = `"kill_signal":"SIGINT","kill_timeout":"5s"`
		second      = `,"Stdin":"open","ChecksAccept":true`
	)
	for name, c := range map[string]struct{ spec, rest, want string }{
		"first release":        {oldDefaults, "", `"stdin":"empty","accept_check":false`},
		"first, a job":         {`"schedule":"@daily"`, "", `"schedule":"@daily","accept_check":false`},
		"first, with listen":   {oldDefaults, `,"Sockets":[{}]`, `"stdin":"empty"`},
		"first, then reloaded": {oldDefaults, `,"ChecksAccept":true`, `"stdin":"empty"`},
		"first, then declared": {`"stdin":"open"`, `,"ChecksAccept":true`, `"stdin":"open"`},
		"second release":       {oldDefaults, second, ""},
		"another signal":       {`"kill_signal":"SIGHUP","kill_timeout":"5s"`, second, `"kill_signal":"SIGHUP"`},
		"another timeout":      {`"kill_signal":"SIGINT","kill_timeout":"0s"`, second, `"kill_timeout":"0s"`},
		"declared today":       {oldDefaults, `,"AsDeclared":true`, oldDefaults},
	} {
		t.Run(name, func(t *testing.T) {
			var want ipc.Spec
			if err := want.UnmarshalJSON([]byte("{" + c.want + "}")); err != nil {
				t.Fatal(err)
			}
			stored := fmt.Appendf(nil, `{"spec":{%s}%s}`, c.spec, c.rest)
			for range 2 {
				r, err := decodeRevision(stored)
				if err != nil {
					t.Fatal(err)
				}
				if got, want := string(encode(r.Spec)), string(encode(want)); got != want {
					t.Errorf("%s has the spec\n%s, want\n%s", stored, got, want)
				}
				stored = encodeRevision(r)
			}
		})
	}
}
