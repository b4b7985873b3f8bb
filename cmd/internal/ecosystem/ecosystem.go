// Package ecosystem reads the files that declare apps.
package ecosystem

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpm/cmd/internal/suggest"
	"gpm/ipc"
)

// DefaultName is the file that a verb looks for when it is given no target.
const DefaultName = "ecosystem.toml"

// File is an ecosystem file whose every app is valid.
type File struct {
	Apps     []ipc.Declaration
	Warnings []string

	name string // as the user gave it
	// line finds a key of an app, or the app itself if the key is empty or absent. It is 0 if not known.
	line func(app int, key string) int
}

// Is reports whether a path names an ecosystem file, and so can never be a script.
func Is(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

// Find returns the ecosystem file of the working directory, or nothing.
func Find() string {
	if _, err := os.Stat(DefaultName); err != nil {
		return ""
	}
	return DefaultName
}

// Load reads a file. Its error names the line and the key.
func Load(name string) (*File, error) {
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	text, err := readText(name)
	if err != nil {
		return nil, err
	}
	f := &File{name: name}
	tables, err := f.parseTOML(text)
	if err != nil {
		return nil, err
	}
	first := map[string]int{}
	for i, table := range tables {
		spec, err := f.declare(i, table, filepath.Dir(path))
		if earlier, taken := first[spec.Name]; taken && err == nil {
			err = &ipc.KeyError{Key: "name", Err: fmt.Errorf("app %d is also called %q; give each its own name", earlier+1, spec.Name)}
		}
		if fault, found := errors.AsType[*ipc.KeyError](err); found {
			return nil, fmt.Errorf("%s: %s: %w", f.place(i, fault.Key), label(i, table), err)
		}
		first[spec.Name] = i
		f.Apps = append(f.Apps, ipc.Declaration{Spec: spec, File: path})
	}
	return f, nil
}

func (f *File) declare(app int, table ipc.Settings, folder string) (ipc.Spec, error) {
	known := ipc.Settings{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if _, exists := ipc.FindKey(key); exists {
			known[key] = table[key]
		} else {
			f.Warnings = append(f.Warnings, fmt.Sprintf("%s: %s: the unknown key %q is ignored%s",
				f.place(app, key), label(app, table), key, suggest.Nearest(key, keyNames())))
		}
	}
	spec := ipc.DefaultSpec()
	if err := spec.Apply(known); err != nil {
		return spec, err
	}
	spec.Name, spec.Cwd = cmp.Or(spec.Name, NameOf(spec.Script)), Absolute(spec.Cwd, folder)
	return spec, spec.Validate()
}

// Locate returns the place in the file that a refusal of the daemon's is about, or nothing.
func (f *File) Locate(refusal *ipc.Error) string {
	app := slices.IndexFunc(f.Apps, func(d ipc.Declaration) bool { return d.Spec.Name == refusal.App })
	if app < 0 || refusal.Key == "" {
		return ""
	}
	return f.place(app, refusal.Key)
}

func (f *File) place(app int, key string) string {
	if line := f.line(app, key); line > 0 {
		return fmt.Sprintf("%s, line %d", f.name, line)
	}
	return f.name
}

func label(app int, table ipc.Settings) string {
	if name, _ := table["name"].(string); name != "" {
		return fmt.Sprintf("app %q", name)
	}
	return fmt.Sprintf("app %d", app+1)
}

func keyNames() (names []string) {
	for _, key := range ipc.Keys() {
		names = append(append(names, key.Name), key.Aliases...)
	}
	return names
}

// NameOf is the name of an app that has been given none: that of its script or program, less the extension.
func NameOf(script string) string {
	if _, err := os.Stat(script); err != nil {
		script, _, _ = strings.Cut(strings.TrimSpace(script), " ")
	}
	base := filepath.Base(script)
	return cmp.Or(strings.TrimSuffix(base, filepath.Ext(base)), base)
}

// Absolute resolves a path from a folder, or from the user's home after a ~. It follows no link.
func Absolute(path, folder string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(folder, path)
}
