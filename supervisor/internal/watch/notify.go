package watch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

const limitRemedy = "; raise it with sysctl, leave folders out with ignore_watch, or set watch_poll"

// notifier learns of changes from the kernel.
type notifier struct {
	watcher  *Watcher
	filter   *filter
	kernel   *fsnotify.Watcher
	folders  map[string]bool // those whose entries count
	specials map[string]bool // the event of a removal does not tell what has gone
	warned   bool
}

func (w *Watcher) notify(ctx context.Context) {
	kernel, err := fsnotify.NewWatcher()
	if errors.Is(err, syscall.EMFILE) {
		err = errors.New("the limit fs.inotify.max_user_instances is reached" + limitRemedy)
	}
	if err != nil {
		w.Warn("cannot watch any file: " + err.Error())
		close(w.ready)
		return
	}
	defer kernel.Close()
	n := &notifier{watcher: w, filter: w.filter, kernel: kernel, folders: map[string]bool{}}
	n.specials = map[string]bool{}
	n.addRoots("/", w.exists)
	for close(w.ready); ; {
		select {
		case <-ctx.Done():
			return
		case event := <-kernel.Events:
			n.handle(event)
		case <-kernel.Errors: // The queue overflowed, so anything may have changed.
			n.addRoots("/", w.exists)
			w.changed(w.filter.Folder)
		}
	}
}

// addRoots watches the roots in a folder, and above each the nearest folder that is there.
func (n *notifier) addRoots(folder string, found func(string)) {
	for _, r := range n.filter.roots {
		if !within(r.path, folder) {
			continue
		}
		for above := filepath.Dir(r.path); r.path != n.filter.Folder && errors.Is(n.watch(above), fs.ErrNotExist); {
			above = filepath.Dir(above)
		}
		n.add(r.path, found)
	}
}

func (n *notifier) add(path string, found func(string)) {
	n.filter.walk(path, func(path string, entry fs.DirEntry) {
		switch {
		case special(entry.Type()):
			n.specials[path] = true
		case !entry.IsDir():
			found(path)
		case n.watch(path) == nil:
			n.folders[path] = true
		}
	})
}

func (n *notifier) watch(folder string) error {
	err := n.kernel.Add(folder)
	if (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE)) && !n.warned {
		n.warned = true
		n.watcher.Warn("cannot watch " + folder + " and the folders after it: the limit " +
			"fs.inotify.max_user_watches is reached" + limitRemedy)
	}
	return err
}

func (n *notifier) handle(event fsnotify.Event) {
	path := filepath.Clean(event.Name)
	info, err := os.Lstat(path)
	if n.isSpecial(path, info, event) {
		return
	}
	wasFolder := n.folders[path]
	if wasFolder && event.Has(fsnotify.Rename) { // Its watches would go on under their old names.
		for folder := range n.folders {
			if within(folder, path) {
				_ = n.kernel.Remove(folder) // It may have gone.
				delete(n.folders, folder)
			}
		}
	} else if event.Has(fsnotify.Remove) {
		delete(n.folders, path)
	}
	isRoot := n.filter.isRoot(path)
	switch {
	case (isRoot || n.filter.leadsToRoot(path)) && (err != nil || info.IsDir() && event.Has(fsnotify.Create)):
		if n.addRoots(path, n.watcher.changed); isRoot && err != nil {
			n.watcher.changed(path)
		}
	case !isRoot && !n.folders[filepath.Dir(path)]:
	case err != nil:
		counts := wasFolder && event.Has(fsnotify.Rename) || !wasFolder && !event.Has(fsnotify.Chmod)
		if counts && n.filter.covers(path, wasFolder) {
			n.watcher.note(path, event.Has(fsnotify.Create))
		}
	case info.IsDir():
		if event.Has(fsnotify.Create) {
			n.add(path, n.watcher.changed)
		}
	case n.filter.covers(path, false):
		// touch is a change, and chmod or a backup's reading is none.
		if event.Op != fsnotify.Chmod || touched(info) {
			n.watcher.note(path, event.Has(fsnotify.Create))
		}
	}
}

// isSpecial reports whether an event is about a special file. Its info is nil if it has gone.
func (n *notifier) isSpecial(path string, info fs.FileInfo, event fsnotify.Event) bool {
	if info != nil && special(info.Mode()) {
		n.specials[path] = true
		return true
	}
	was := n.specials[path]
	if info != nil || event.Has(fsnotify.Remove|fsnotify.Rename) {
		delete(n.specials, path)
	}
	return was && info == nil
}
