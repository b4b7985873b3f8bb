package resolve

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpm/ipc/launch"
)

// interpreter returns the words that go before the script, or nil if the script runs by itself.
func (r resolver) interpreter(script string) ([]string, error) {
	var options []string
	choices := launch.Interpreters(script)
	switch words := launch.Shebang(r.Script); {
	case r.Spec.Interpreter == "none":
		return nil, nil
	case strings.HasPrefix(r.Spec.Interpreter, "node@"):
		return r.nodeFromNVM(strings.TrimPrefix(r.Spec.Interpreter[len("node@"):], "v"))
	case r.Spec.Interpreter != "":
		choices = []string{r.Spec.Interpreter}
	case len(words) > 0:
		// A #! line may name a path on another machine, so the usual interpreters for the extension are tried next.
		choices, options = append([]string{words[0]}, choices...), words[1:]
	case choices == nil:
		return nil, nil
	}
	for _, name := range choices {
		if path, found := r.findProgram(name); found {
			if strings.Contains(r.Spec.Interpreter, "/") {
				r.links().addLinkTo(path)
			}
			return append([]string{r.Pin(path)}, options...), nil
		}
	}
	return nil, fmt.Errorf("%s needs %s, which is not installed or not on the app's PATH (%s); "+
		"install it, or give its path as the interpreter",
		filepath.Base(script), strings.Join(slices.Compact(choices), " or "), r.searchPath())
}

func (r resolver) nodeFromNVM(version string) ([]string, error) {
	folder := filepath.Join(cmp.Or(r.Env["NVM_DIR"], r.Locate("~/.nvm")), "versions", "node")
	installed, _ := os.ReadDir(folder) // A missing folder has no versions.
	installed = slices.DeleteFunc(installed, func(e os.DirEntry) bool {
		return !strings.HasPrefix(e.Name()+".", "v"+version+".")
	})
	if len(installed) == 0 {
		return nil, fmt.Errorf("%s has no node %s; run `nvm install %[2]s`, or give the path of a node",
			folder, version)
	}
	newest := slices.MaxFunc(installed, func(a, b os.DirEntry) int {
		return slices.Compare(versionOf(a.Name()), versionOf(b.Name()))
	})
	return []string{filepath.Join(folder, newest.Name(), "bin", "node")}, nil
}

func versionOf(name string) []int {
	parts := make([]int, 3)
	_, _ = fmt.Sscanf(name, "v%d.%d.%d", &parts[0], &parts[1], &parts[2]) // A missing part stays 0.
	return parts
}
