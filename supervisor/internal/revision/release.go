package revision

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"gpm/ipc"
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

// followLink moves the paths that a JavaScript file made from __dirname to where its link leads now.
func (s Source) followLink() (Source, error) {
	if s.Link.Path == "" {
		return s, nil
	}
	target, err := filepath.EvalSymlinks(s.Link.Path)
	if err != nil {
		return s, &ipc.KeyError{Key: "cwd", Err: fmt.Errorf("%s leads nowhere; point it at a release", s.Link.Path)}
	}
	return s.moveTo(target)
}

func (s Source) moveTo(target string) (Source, error) {
	s.Spec.Cwd = movePaths(s.Spec.Cwd, s.Link.Target, s.Link.Path)
	s.Spec.Script = movePaths(s.Spec.Script, s.Link.Target, s.Link.Path)
	if target == s.Link.Target {
		return s, nil
	}
	inJSON := func(value any) string {
		text, _ := json.Marshal(value) // It came as JSON.
		return strings.Trim(string(text), `"`)
	}
	moved := movePaths(inJSON(s.Declaration), inJSON(s.Link.Target), inJSON(target))
	s.Declaration = ipc.Declaration{}
	err := json.Unmarshal([]byte(moved), &s.Declaration)
	return s, err
}

// movePaths replaces a folder wherever it begins a path.
func movePaths(text, from, to string) string {
	if from == "" || !strings.Contains(text, from) {
		return text
	}
	pattern := regexp.MustCompile(`(^|[\s"'=:,])` + regexp.QuoteMeta(from) + `($|[\s"':,/\\])`)
	return pattern.ReplaceAllString(text, "${1}"+strings.ReplaceAll(to, "$", "$$")+"${2}")
}
