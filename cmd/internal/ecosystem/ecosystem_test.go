package ecosystem

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `# [[apps]] in a comment
[[apps]]
script = "server.js"
args = """
[[apps]]
"""

[[apps]] # the second
name = "worker"
script = "run.sh"
cwd = "jobs"
`

func load(t *testing.T, text string) (*File, error) {
	t.Helper()
	return loadAs(t, "eco.toml", text)
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	clean, err := load(t, sample)
	if err != nil || clean.Apps[0].Spec.Name != "server" || clean.Apps[1].Spec.Cwd != filepath.Join(folder, "jobs") {
		t.Fatalf("%+v, %v", clean, err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, text := range []string{"\uFEFF" + sample, strings.ReplaceAll(sample, "\n", "\r\n"), wide} {
		if file, err := load(t, text); err != nil || !reflect.DeepEqual(file.Apps, clean.Apps) {
			t.Errorf("%q: %+v, %v", text, file, err)
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		sample + `killTimeout = "soon"`: `line 12: app "worker": ` +
			`killTimeout: "soon" is not a duration`,
		sample + "[apps.env]\nname = 1\n\"A=\" = 1":         `line 12: app "worker": env:`,
		sample + "[[apps]]\nname = 'x'":                     `line 12: app "x": script: it is missing`,
		sample + "[[apps]]\nscript = 'x'\nname = 'worker'":  `line 14: app "worker": name: app 2 is also called`,
		sample + "instances = max":                          "line 12: instances:",
		sample + "env = " + strings.Repeat("{a=", 100_000):  "line 12: values are nested",
		sample + strings.Repeat("a.", 100_000) + "a = 1":    "line 12: values are nested",
		sample + strings.Repeat("# padding\n", largestFile): "is over 1M",
		"[apps]\nscript = 'a.js'":                           "two brackets",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestUnknownKeySuggestsTheNearest(t *testing.T) {
	t.Chdir(t.TempDir())
	file, err := load(t, sample+"instanses = 2")
	want := []string{
		`eco.toml, line 12: app "worker": the unknown key "instanses" is ignored; did you mean "instances"?`,
	}
	if err != nil || !reflect.DeepEqual(file.Warnings, want) {
		t.Errorf("%+v, %v", file, err)
	}
}

func TestAFileThatIsNotUTF8NamesTheLine(t *testing.T) {
	for name, text := range map[string]string{
		"a.toml": "[[apps]]\nscript = 'sleep 1'\nenv.A = 'caf\xe9'",
		"a.yml":  "script: sleep 1\nenv:\n  A: caf\xe9",
		"a.json": "{script: 'sleep 1',\nenv: {\nA: ['caf\xe9']}}",
	} {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(filepath.Join(folder, name), Caller{Folder: folder})
		if err == nil || !strings.Contains(err.Error(), "line 3: it is not UTF-8") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
