package ipc

import (
	"os"
	"path/filepath"
	"strings"
)

// Link is a symbolic link to a release, such as /srv/app/current, and the real folder that it led to.
type Link struct {
	Path   string `json:"path"`
	Target string `json:"target"`
}

// FindLink returns the last symbolic link in a folder's path.
// It ignores links under node_modules, as those belong to a package manager and are not releases.
func FindLink(folder string) Link {
	folder, _, _ = strings.Cut(folder+"/", "/node_modules/")
	for folder = filepath.Clean(folder); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Readlink(folder); err == nil {
			if target, err := filepath.EvalSymlinks(folder); err == nil {
				return Link{folder, target}
			}
		}
	}
	return Link{}
}
