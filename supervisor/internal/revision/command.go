package revision

import (
	"path/filepath"
	"strings"
)

// Locate resolves a path from the app's folder, or from its user's home after a ~.
func (r *Revision) Locate(path string) string {
	if rest, fromHome := strings.CutPrefix(path, "~/"); fromHome && r.Env["HOME"] != "" {
		return filepath.Join(r.Env["HOME"], rest)
	}
	return filepath.Clean(r.Absolute(path))
}

// Absolute resolves a path from the app's folder, and pins the links in it.
func (r *Revision) Absolute(path string) string {
	if filepath.IsAbs(path) {
		return r.Pin(path)
	}
	return r.Pin(filepath.Join(r.Cwd, path))
}
