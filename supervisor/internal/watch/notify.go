package watch

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

const limitRemedy = "; raise it with sysctl, leave folders out with ignore_watch, or set watch_poll"

// Links that change within this time, as in a checkout, cause one scan.
const scanDelay = 5 * time.Millisecond

// notifier learns of changes from the kernel. The kernel has one watch for a folder, however many links lead to it,
// so the kernel is given real paths. Every other path here has its links kept.
type notifier struct {
	watcher  *Watcher
	filter   *filter
	kernel   *fsnotify.Watcher
	names    map[string][]string // by the real path of each watched folder
	folders  map[string]bool     // the folders whose entries count
	specials map[string]bool     // sockets, pipes and devices, as the event of a removal does not tell a file's type
	links    map[string]bool
	linksVia map[string][]string // for each real path, the links that are resolved through it
	scanDue  <-chan time.Time    // nil while no link has changed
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
	n := &notifier{watcher: w, filter: w.filter, kernel: kernel, specials: map[string]bool{}}
	n.scan(w.exists)
	close(w.ready)
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-kernel.Events:
			n.dispatch(event)
		case <-n.scanDue:
			n.scan(func(string) {})
		case <-kernel.Errors: // The queue overflowed, so anything may have changed.
			n.scan(w.exists)
			w.changed(w.filter.Folder)
		}
	}
}

// scan watches all that the roots and their links now lead to, and nothing else.
func (n *notifier) scan(found func(string)) {
	before := n.names
	n.names = map[string][]string{}
	n.linksVia = map[string][]string{}
	n.folders = map[string]bool{}
	n.links = map[string]bool{}
	n.scanDue = nil
	tree := n.walker(found)
	tree.link = func(path string, to target) {
		found(path)
		n.links[path] = true
		for _, real := range to.via {
			n.linksVia[real] = append(n.linksVia[real], path)
			_ = n.watch(filepath.Dir(real)) // If the folder is missing, its parent reports when it is made.
		}
	}
	for _, r := range n.filter.roots {
		n.watchAbove(r)
		tree.walk(r.path)
	}
	for real := range before {
		if _, needed := n.names[real]; !needed {
			_ = n.kernel.Remove(real) // The folder may have gone.
		}
	}
}

func (n *notifier) scanSoon() {
	if n.scanDue == nil {
		n.scanDue = time.After(scanDelay)
	}
}

func (n *notifier) walker(found func(string)) *walker {
	return &walker{filter: n.filter, seen: map[string]bool{}, visit: func(path, real string, entry fs.DirEntry) {
		switch {
		case special(entry.Type()):
			n.specials[path] = true
		case !entry.IsDir():
			found(path)
		case n.watch(real, path) == nil:
			n.folders[path] = true
		}
	}}
}

// watchAbove watches the nearest existing folder above a root.
func (n *notifier) watchAbove(r root) {
	above := filepath.Dir(r.path)
	for r.path != n.filter.Folder && errors.Is(n.watch(Resolve(above), above), fs.ErrNotExist) {
		above = filepath.Dir(above)
	}
}

// addRoots watches the roots in a folder that has come or gone.
func (n *notifier) addRoots(folder string) {
	for _, r := range n.filter.roots {
		if within(r.path, folder) {
			n.watchAbove(r)
			n.add(r.path)
		}
	}
}

// add watches what is new at a path, and takes each file there for a change.
func (n *notifier) add(path string) {
	info, err := os.Lstat(path)
	if err != nil {
		return
	}
	tree := n.walker(n.watcher.changed)
	tree.descend(path, Resolve(path), fs.FileInfoToDirEntry(info))
	for _, link := range tree.links {
		n.linkChanged(link, false)
	}
}

func (n *notifier) linkChanged(path string, created bool) {
	if n.links[path] || n.filter.coversLink(path, follow(path)) {
		n.watcher.note(path, created && !n.links[path])
		n.scanSoon()
	}
}

// watch has the events in a real folder handled under each of its names.
func (n *notifier) watch(real string, names ...string) error {
	err := n.kernel.Add(real)
	if err == nil {
		n.names[real] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(n.names[real], names))))
	} else if (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE)) && !n.warned {
		n.warned = true
		n.watcher.Warn("cannot watch " + real + " and the folders after it: the limit " +
			"fs.inotify.max_user_watches is reached" + limitRemedy)
	}
	return err
}

// dispatch passes an event on to each path that leads to its file.
func (n *notifier) dispatch(event fsnotify.Event) {
	real := filepath.Clean(event.Name)
	var paths []string
	for _, folder := range n.names[filepath.Dir(real)] {
		paths = append(paths, filepath.Join(folder, filepath.Base(real)))
	}
	if names, watched := n.names[real]; watched && event.Has(fsnotify.Remove|fsnotify.Rename) {
		paths = slices.Compact(slices.Sorted(slices.Values(append(paths, names...))))
		delete(n.names, real)
		if event.Has(fsnotify.Rename) {
			n.unwatch(real)
		}
	}
	for _, path := range paths {
		n.handle(path, event)
	}
	for _, link := range n.linksVia[real] {
		if event.Has(fsnotify.Create | fsnotify.Remove | fsnotify.Rename) {
			n.linkChanged(link, false)
		} else if info, err := os.Stat(real); err == nil && !info.IsDir() && isEdit(event, info) {
			n.watcher.changed(link)
		}
	}
}

// unwatch ends the watches of a renamed folder, as they would go on under their old names.
func (n *notifier) unwatch(moved string) {
	_ = n.kernel.Remove(moved) // The folder may have gone.
	for real := range n.names {
		if within(real, moved) {
			_ = n.kernel.Remove(real)
			delete(n.names, real)
		}
	}
}

// isEdit is true for a write or a touch, and not for chmod or a backup's reading.
func isEdit(event fsnotify.Event, info fs.FileInfo) bool {
	return event.Op != fsnotify.Chmod || touched(info)
}

func (n *notifier) handle(path string, event fsnotify.Event) {
	info, err := os.Lstat(path)
	if n.isSpecial(path, info, event) {
		return
	}
	wasFolder := n.folders[path]
	if wasFolder && event.Has(fsnotify.Rename) {
		maps.DeleteFunc(n.folders, func(folder string, _ bool) bool { return within(folder, path) })
		if len(n.links) > 0 { // Some links may have moved with the folder.
			n.scanSoon()
		}
	} else if event.Has(fsnotify.Remove) {
		delete(n.folders, path)
	}
	isRoot := n.filter.isRoot(path)
	isLink := err == nil && info.Mode()&fs.ModeSymlink != 0
	switch {
	case isLink && n.filter.leadsToRoot(path):
		n.addRoots(path)
		n.scanSoon()
	case (isRoot || n.filter.leadsToRoot(path)) && (err != nil || info.IsDir() && event.Has(fsnotify.Create)):
		n.addRoots(path)
		if isRoot && err != nil {
			n.watcher.changed(path)
		}
	case !isRoot && !n.folders[filepath.Dir(path)]:
	case err != nil:
		counts := wasFolder && event.Has(fsnotify.Rename) || !wasFolder && !event.Has(fsnotify.Chmod)
		if counts && n.filter.covers(path, wasFolder) {
			n.watcher.note(path, event.Has(fsnotify.Create))
		}
	case isLink:
		if event.Op != fsnotify.Chmod {
			n.linkChanged(path, event.Has(fsnotify.Create))
		}
	case info.IsDir():
		if event.Has(fsnotify.Create) {
			n.add(path)
		}
	case n.filter.covers(path, false) && isEdit(event, info):
		n.watcher.note(path, event.Has(fsnotify.Create))
	}
}

// isSpecial reports whether an event is about a special file. info is nil if the file has gone.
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
