package revision

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
)

// DeclaredPath is the script's path with its links kept.
func (s *Source) DeclaredPath() string {
	if filepath.IsAbs(s.Spec.Script) {
		return filepath.Clean(s.Spec.Script)
	}
	return filepath.Join(s.Spec.Cwd, s.Spec.Script)
}

// Folder is the real folder of the release.
func (r *Revision) Folder() string { return cmp.Or(r.Release.Target, r.Cwd) }

// MovePaths replaces a folder wherever it begins a path.
func MovePaths(text, from, to string) string {
	if from == "" || !strings.Contains(text, from) {
		return text
	}
	pattern := regexp.MustCompile(`(^|[\s"'=:,])` + regexp.QuoteMeta(from) + `($|[\s"':,/\\])`)
	return pattern.ReplaceAllString(text, "${1}"+strings.ReplaceAll(to, "$", "$$")+"${2}")
}
