package dump

import (
	"os"
	"path/filepath"
	"testing"

	"gpm/cmd/internal/ecosystem"
)

// An import stays in its folder, and declares the same apps in a file that gpm reads.
func FuzzDump(f *testing.F) {
	const rest = `"pm_exec_path":"/a.js","pm_cwd":"/"`
	for _, seed := range []string{
		`[null]`, `[]`,
		`[{"name":"../x",` + rest + `},{"name":"../X",` + rest + `,"status":"stopped",` +
			`"cron_restart":"* * * * *","autorestart":false}]`,
		`[{"name":"all",` + rest + `,"exec_mode":"cluster_mode","exec_interpreter":"node",` +
			`"node_args":[],"env":{"A":"'\"\u0060\r","B C":{}}}]`,
		`[{"name":"a","pm_exec_path":"/bin/bash","pm_cwd":"/","args":["-c","a b"],` +
			`"pm_out_log_path":"/l/a-0.log","pm_pid_path":"/a-0.pid","watch":true}]`,
		`[{"name":"a","pm_exec_path":"/bin/bash","pm_cwd":"/","args":[{},[]],"autorestart":{},"namespace":[]}]`,
	} {
		f.Add([]byte(seed))
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		dump := filepath.Join(folder, "dump.pm2")
		if err := os.WriteFile(dump, data, 0o600); err != nil {
			t.Fatal(err)
		}
		m, err := Convert(dump, folder)
		if err != nil {
			return
		}
		paths := map[string]bool{}
		for _, file := range m.Files {
			if filepath.Dir(file.Path) != folder || paths[file.Path] {
				t.Errorf("it would write %q", file.Path)
			}
			paths[file.Path] = true
		}
		if err := os.WriteFile(m.Files[0].Path, []byte(m.Files[0].Text), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := ecosystem.Load(m.Files[0].Path, ecosystem.Caller{Folder: folder})
		if err != nil || len(file.Apps) != len(m.Apps) || file.Apps[0].Spec.Name != m.Apps[0].Name {
			t.Errorf("%v:\n%s", err, m.Files[0].Text)
		}
	})
}
