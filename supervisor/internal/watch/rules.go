package watch

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Rules say which files count.
type Rules struct {
	Folder string   // where relative patterns start
	Script string   // never taken for the app's own output
	Paths  []string // absolute files, folders and globs
	Ignore []string // names, globs, and regular expressions after "re:"
	Home   string   // gpm's own folder
	Builds bool
	Delay  time.Duration
	Poll   time.Duration
}

// PatternError is a pattern that cannot be read.
type PatternError struct {
	Pattern string
	Ignores bool
}

func (e *PatternError) Error() string {
	return fmt.Sprintf("%q is not a pattern; close each bracket, or put a backslash before it", e.Pattern)
}

// Check finds a pattern that cannot be read.
func (r Rules) Check() error {
	_, err := r.compile()
	return err
}

var (
	unwatchedFolders = []string{"node_modules", "__pycache__"}
	scratchFiles     = []string{
		"*~", ".*.sw?", ".*.swpx", "4913", ".#*", "#*#", "*.tmp", "*.tmp.*", "*___jb_*___", ".goutputstream-*",
		"*.kate-swp", "*.crswap",
		".DS_Store", "*.pyc",
		// gpm's own files: a file before its rename, a Unix socket's second link, and profiles.
		".*" + strings.Repeat("[0-9]", 10), ".*.gpm", ".gpm-*", "*.cpuprofile", "*.heapsnapshot",
	}
)

// root is a file or folder that is watched, and the glob that paths below it must match, if there is one.
type root struct{ path, glob string }

type filter struct {
	Rules
	realHome    string
	roots       []root
	globs       []string
	expressions []*regexp.Regexp
}

func (r Rules) compile() (*filter, error) {
	f := &filter{Rules: r}
	if r.Home != "" {
		f.realHome = Resolve(r.Home)
	}
	for _, path := range r.Paths {
		found := root{path: path}
		if _, err := os.Stat(path); err != nil && strings.ContainsAny(strings.TrimPrefix(path, r.Folder), "*?[{") {
			if rest, inside := strings.CutPrefix(path, r.Folder+"/"); inside { // The folder's own name is no pattern.
				found.path, found.glob = doublestar.SplitPattern(rest)
				found.path = filepath.Join(r.Folder, found.path)
			} else {
				found.path, found.glob = doublestar.SplitPattern(path)
			}
		}
		if !doublestar.ValidatePattern(found.glob) {
			return nil, &PatternError{Pattern: path}
		}
		f.roots = append(f.roots, found)
	}
	for _, item := range r.Ignore {
		if source, isExpression := strings.CutPrefix(item, "re:"); isExpression {
			expression, err := regexp.Compile(source)
			if err != nil {
				return nil, &PatternError{item, true}
			}
			f.expressions = append(f.expressions, expression)
			continue
		}
		globs := []string{item}
		if !strings.Contains(item, "{") {
			globs = strings.Split(item, ",")
		}
		for _, glob := range globs {
			glob = strings.TrimSuffix(glob, "/")
			if !strings.Contains(glob, "/") {
				glob = "**/" + glob
			}
			if !doublestar.ValidatePattern(glob) {
				return nil, &PatternError{item, true}
			}
			f.globs = append(f.globs, strings.TrimPrefix(glob, "./"))
		}
	}
	return f, nil
}

func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

func (f *filter) inHome(path string) bool {
	return f.Home != "" && (within(path, f.Home) || within(path, f.realHome))
}

// covers reports whether a path counts, given that its folder is watched.
// A path that is named as a root counts even if the built-in exceptions would leave it out.
func (f *filter) covers(path string, isFolder bool) bool {
	if f.inHome(path) || f.ignores(path) {
		return false
	}
	return slices.ContainsFunc(f.roots, func(r root) bool {
		if path == r.path || !within(path, r.path) {
			return path == r.path
		}
		if unwatched(path, isFolder) {
			return false
		}
		return isFolder || r.glob == "" ||
			doublestar.MatchUnvalidated(r.glob, strings.TrimPrefix(path[len(r.path):], "/"))
	})
}

// leadsToRoot reports whether a folder must be watched for a root below it to be seen coming and going.
func (f *filter) leadsToRoot(folder string) bool {
	return slices.ContainsFunc(f.roots, func(r root) bool { return r.path != folder && within(r.path, folder) })
}

func (f *filter) ignores(path string) bool {
	if len(f.Ignore) == 0 || path == f.Folder {
		return false
	}
	relative, _ := filepath.Rel(f.Folder, path) // Both are absolute.
	return slices.ContainsFunc(f.globs, func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, relative) ||
			filepath.IsAbs(glob) && doublestar.MatchUnvalidated(glob, path)
	}) || slices.ContainsFunc(f.expressions, func(e *regexp.Regexp) bool {
		return e.MatchString(relative) || e.MatchString("/"+relative)
	})
}

func unwatched(path string, isFolder bool) bool {
	name := filepath.Base(path)
	if slices.Contains(unwatchedFolders, name) {
		return true
	}
	if !isFolder {
		return slices.ContainsFunc(scratchFiles, func(glob string) bool {
			return doublestar.MatchUnvalidated(glob, name)
		})
	}
	_, err := os.Lstat(filepath.Join(path, "pyvenv.cfg"))
	return name[0] == '.' || err == nil
}
