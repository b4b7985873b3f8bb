package serve

import (
	"path/filepath"
	"slices"
	"strings"
)

// PrivateVar lists the absolute paths of the files and folders that are never served, one on each line.
const PrivateVar = "GPM_SERVE_PRIVATE"

// privateIn returns the listed paths that are in a folder, as paths within the folder.
func privateIn(folder, list string) (paths []string) {
	for path := range strings.SplitSeq(list, "\n") {
		// The first form holds for a file that is missing now, and the second for a link.
		parent, _ := filepath.EvalSymlinks(filepath.Dir(path))
		target, _ := filepath.EvalSymlinks(path)
		for _, real := range []string{filepath.Join(parent, filepath.Base(path)), target} {
			if inside, err := filepath.Rel(folder, real); err == nil && inside != "." && filepath.IsLocal(inside) {
				paths = append(paths, inside)
			}
		}
	}
	return paths
}

// isPrivate reports whether a real path within the site's folder must never be served.
func (s *site) isPrivate(inside string) bool {
	covers := func(private string) bool { return strings.HasPrefix(inside+"/", private+"/") }
	return slices.ContainsFunc(s.private, covers)
}
