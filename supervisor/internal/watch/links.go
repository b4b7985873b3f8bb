package watch

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// mostHops is the most links that Linux follows in one path.
const mostHops = 40

// target is where a path leads.
type target struct {
	real string      // has no link in it
	info fs.FileInfo // nil if nothing is there
	// via are the real paths from the first link on. A change to any of them may change the target.
	via []string
}

func (t target) isFolder() bool { return t.info != nil && t.info.IsDir() }

// Resolve follows the links in an absolute path, which need not exist yet.
func Resolve(path string) string { return follow(path).real }

// follow resolves a path. Unlike filepath.EvalSymlinks, it lists the paths on the way, and takes a missing path.
func follow(path string) target {
	t := target{real: "/"}
	firstLink, hops := "", 0
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		folder := t.real
		t.real = filepath.Join(folder, name)
		text, err := os.Readlink(t.real)
		if err == nil && firstLink == "" {
			firstLink = t.real
		}
		if firstLink != "" && (t.real == firstLink || !within(firstLink, t.real)) {
			t.via = append(t.via, t.real)
		}
		if err == nil && hops < mostHops {
			hops++
			t.real = folder
			rest = text + "/" + rest
			if filepath.IsAbs(text) {
				t.real = "/"
			}
		}
	}
	t.info, _ = os.Stat(path) // It is nil for a link that leads nowhere, or in a circle.
	return t
}
