package apidiff

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

const declarations = `
type App struct {
	Name string 'json:"name"'
	PID  int    'json:"pid"'
	Root root
}
type root struct{ Tag uint64 }
type Events interface{ Exited(*App) }
const Online = "online"
func (a *App) Stop(force bool) error { return nil }
func List(names ...string) map[string][]App { return nil }
`

func load(t *testing.T, public, internal string) API {
	t.Helper()
	file := func(text string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(strings.ReplaceAll(text, "'", "`"))}
	}
	folder := t.TempDir()
	err := os.CopyFS(folder, fstest.MapFS{
		"go.mod":          file("module m\ngo 1.26\n"),
		"p/p.go":          file("package p\n" + public),
		"internal/q/q.go": file("package q\n" + internal),
	})
	if err != nil {
		t.Fatal(err)
	}
	api, err := Load(folder)
	if err != nil {
		t.Fatal(err)
	}
	return api
}

func TestAMoveBehindAliasesLosesNothing(t *testing.T) {
	const facade = `import "m/internal/q"
type App = q.Program
type Events = q.Events
const Online, Added = q.Online, 1
func List(targets ...string) map[string][]q.Program { return q.List(targets...) }`
	renames := strings.NewReplacer("App", "Program", "root", "Tree", "Tag uint64", "More, Tag uint64")
	moved := renames.Replace(declarations)
	if lost := Losses(load(t, declarations, "var Private int"), load(t, facade, moved)); lost != nil {
		t.Error(lost)
	}
}

func TestEachLossIsNamed(t *testing.T) {
	old := load(t, declarations, "")
	for _, c := range []struct{ from, to, want string }{
		{"func List", "func list", "m/p.List has gone"},
		{"...string", "[]string", "m/p.List has changed"},
		{"[]App", "[]root", "m/p.List has changed"},
		{"Stop(", "Halt(", "m/p.App.Stop has gone"},
		{"force bool", "force int", "m/p.App.Stop has changed"},
		{"Name string", "Title string", "m/p.App.Name has gone"},
		{"PID  int", "PID int64", "m/p.App.PID has changed"},
		{`"pid"`, `"process"`, "m/p.App.PID has changed in JSON"},
		{`"pid"`, `"pid,omitempty"`, "m/p.App.PID has changed in JSON"},
		{"Tag", "Mark", "m/p.root.Tag has gone"},
		{"Exited(*App)", "Exited(*App); Began()", "m/p.Events has changed"},
		{`"online"`, `"up"`, `m/p.Online has changed from "online" to "up"`},
	} {
		lost := Losses(old, load(t, strings.Replace(declarations, c.from, c.to, 1), ""))
		if len(lost) != 1 || !strings.HasPrefix(lost[0], c.want) {
			t.Errorf("with %s for %s: got %q, want %q", c.to, c.from, lost, c.want)
		}
	}
}
