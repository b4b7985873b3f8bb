package revision

import (
	"cmp"
	"path/filepath"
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
	var moved strings.Builder
	for start := 0; ; {
		at := strings.Index(text[start:], from)
		if at < 0 {
			return moved.String() + text[start:]
		}
		at += start
		end := at + len(from)
		begins := at == 0 || strings.ContainsRune(" \t\n\"'=:,", rune(text[at-1]))
		ends := end == len(text) || strings.ContainsRune(" \t\n\"':,/\\", rune(text[end]))
		if begins && ends {
			moved.WriteString(text[start:at] + to)
		} else {
			moved.WriteString(text[start:end])
		}
		start = end
	}
}

// Locate resolves a path from the app's folder, or from the home of the app's user if the path begins with ~/.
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
