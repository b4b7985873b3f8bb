package watch

import (
	"io/fs"
	"os"
	"path/filepath"
)

// special reports whether a file is a socket, a pipe or a device.
// Such files hold no code, and servers remove theirs at each start or stop.
func special(mode fs.FileMode) bool { return mode&(fs.ModeSocket|fs.ModeNamedPipe|fs.ModeDevice) != 0 }

// walker visits what the rules cover. The rules see each path as the app does, with its links kept.
type walker struct {
	filter *filter
	// visit gets each file, and each folder before its entries are read.
	visit func(path, real string, entry fs.DirEntry)
	// link gets each link, and a root that is reached through a link.
	link func(path string, to target)

	seen  map[string]bool // real folders
	links []string        // yet to be followed
}

// walk follows links last, and visits a folder once.
// So a folder that is in the tree goes by its own name, and not by that of a link to it.
func (w *walker) walk(root string) {
	w.seen = map[string]bool{}
	w.links = []string{root}
	for i := 0; i < len(w.links); i++ {
		path := w.links[i]
		to := follow(path)
		if !w.filter.coversLink(path, to) {
			continue
		}
		if to.via != nil {
			w.link(path, to)
		}
		// A link to a folder above itself is a loop, and might bring in the whole disk.
		loops := path != root && (within(Resolve(filepath.Dir(path)), to.real) || within(Resolve(root), to.real))
		if to.isFolder() && !loops || to.info != nil && to.via == nil {
			w.descend(path, to.real, fs.FileInfoToDirEntry(to.info))
		}
	}
}

// descend follows no link, and adds the links that it meets to w.links.
func (w *walker) descend(path, real string, entry fs.DirEntry) {
	if entry.Type()&fs.ModeSymlink != 0 {
		w.links = append(w.links, path)
		return
	}
	if w.seen[real] || w.filter.inHome(real) || !w.filter.covers(path, entry.IsDir()) {
		return
	}
	w.visit(path, real, entry)
	if entry.IsDir() {
		w.seen[real] = true
		entries, _ := os.ReadDir(real) // The folder has gone, or may not be read.
		for _, child := range entries {
			w.descend(filepath.Join(path, child.Name()), filepath.Join(real, child.Name()), child)
		}
	}
}

// coversLink reports whether a link counts. A link that leads nowhere may yet lead to a file or a folder.
func (f *filter) coversLink(path string, to target) bool {
	if f.inHome(to.real) {
		return false
	}
	if to.info == nil {
		return f.covers(path, false) || f.covers(path, true) && !unwatched(path, false)
	}
	return (to.via == nil || !special(to.info.Mode())) && f.covers(path, to.isFolder())
}
