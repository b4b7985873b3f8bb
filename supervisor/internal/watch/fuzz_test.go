package watch

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzPatterns(f *testing.F) {
	for _, seed := range []string{
		"src/**/*.{js,ts}", "a,b/", "re:\\.log$", "re:(", "[", "{a", `\`, "./a", "..", "", "lib",
	} {
		f.Add(seed, "lib/a.js")
	}
	folder := filepath.Join(f.TempDir(), "app[1]")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		path := filepath.Join(folder, filepath.Join("/", name))
		rules := Rules{Folder: folder, Paths: []string{filepath.Join(folder, filepath.Join("/", pattern))}}
		watched, err := rules.compile()
		if err == nil && watched.covers(folder+"2/a.js", false) {
			t.Errorf("%q covers a file outside the folder", pattern)
		}
		rules.Ignore = []string{pattern}
		narrowed, err := rules.compile()
		if _, named := errors.AsType[*PatternError](err); named {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		if narrowed.covers(path, false) && !watched.covers(path, false) {
			t.Errorf("to ignore %q adds %q", pattern, path)
		}
		isWord := pattern != "" && strings.Trim(pattern, "abcdefghijklmnopqrstuvwxyz") == ""
		if isWord && !narrowed.ignores(filepath.Join(folder, "deep", pattern)) {
			t.Errorf("the plain name %q is not ignored", pattern)
		}
	})
}
