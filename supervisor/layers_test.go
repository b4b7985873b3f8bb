package supervisor

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func sourcesOf(t *testing.T, name string) (paths []string) {
	paths, _ = filepath.Glob("internal/" + name + "/*.go")
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") })
	if len(paths) == 0 {
		t.Fatalf("there is no package %s", name)
	}
	return paths
}

// The order is that of the map in docs/architecture.md.
func TestImportsRunOneWay(t *testing.T) {
	layers := []string{"fleet", "app", "rollout", "instance", "traffic", "hook", "process/child", "store", "model", "rollout/task"}
	for i, layer := range layers {
		for _, path := range sourcesOf(t, layer) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
			if err != nil {
				t.Fatal(err)
			}
			for _, imported := range file.Imports {
				name := strings.TrimPrefix(strings.Trim(imported.Path.Value, `"`), "gpm/supervisor/internal/")
				if slices.Contains(layers[:i], name) {
					t.Errorf("%s imports %s, which is above it", path, name)
				}
			}
		}
	}
}

func TestPolicyHasNoIOAndNoClock(t *testing.T) {
	impure := regexp.MustCompile(`"(os|net|syscall|log|context)"|` +
		`time\.(Now|Since|Until|Sleep|After\w*|New\w+)\(|\n\s+go `)
	for _, name := range []string{"model", "rollout", "rollout/task", "model/fallback", "model/readiness", "rollout/autoscale"} {
		for _, path := range sourcesOf(t, name) {
			if text, err := os.ReadFile(path); err != nil || impure.Match(text) {
				t.Errorf("%s has %q, %v", path, impure.Find(text), err)
			}
		}
	}
}
