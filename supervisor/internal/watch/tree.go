package watch

import (
	"io/fs"
	"os"
	"path/filepath"
)

// special files hold no code, and servers remove theirs at each start or stop.
func special(mode fs.FileMode) bool { return mode&(fs.ModeSocket|fs.ModeNamedPipe|fs.ModeDevice) != 0 }

// walk visits what the rules cover at a path and below it, each folder before its entries are read.
// It follows no link but a root.
func (f *filter) walk(path string, visit func(path string, entry fs.DirEntry)) {
	if info, err := os.Stat(path); err == nil {
		f.descend(path, fs.FileInfoToDirEntry(info), visit)
	}
}

func (f *filter) descend(path string, entry fs.DirEntry, visit func(string, fs.DirEntry)) {
	if !f.covers(path, entry.IsDir()) {
		return
	}
	if visit(path, entry); entry.IsDir() {
		entries, _ := os.ReadDir(path) // It has gone, or it is not the app's to read.
		for _, child := range entries {
			f.descend(filepath.Join(path, child.Name()), child, visit)
		}
	}
}
