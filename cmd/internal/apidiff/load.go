package apidiff

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// API holds a module's packages by path. Those that no other module may import are nil.
type API map[string]*types.Package

// Load compiles the module in a folder, and reads the compiler's export data.
func Load(folder string) (API, error) {
	const format = "{{.ImportPath}}\t{{.Name}}\t{{.DepOnly}}\t{{.Export}}"
	var errs strings.Builder
	list := exec.Command("go", "list", "-buildvcs=false", "-export", "-deps", "-f", format, "./...")
	list.Dir, list.Stderr = folder, &errs
	listed, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, &errs)
	}
	exports := map[string]string{}
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	compiled, api := importer.ForCompiler(token.NewFileSet(), "gc", open), API{}
	for line := range strings.Lines(string(listed)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		path, name, isDependency := fields[0], fields[1], fields[2] == "true"
		exports[path] = fields[3]
		if isDependency {
			continue
		} else if name == "main" || slices.Contains(strings.Split(path, "/"), "internal") {
			api[path] = nil
		} else if api[path], err = compiled.Import(path); err != nil {
			return nil, err
		}
	}
	return api, nil
}

// find returns the object that has the same public name as one of another version, if any has.
func (api API) find(like types.Object) types.Object {
	if like.Pkg() == nil || api[like.Pkg().Path()] == nil || !like.Exported() {
		return nil
	}
	return api[like.Pkg().Path()].Scope().Lookup(like.Name())
}

func (api API) owns(pkg *types.Package) (listed bool) {
	if pkg != nil { // The type error has none.
		_, listed = api[pkg.Path()]
	}
	return listed
}
