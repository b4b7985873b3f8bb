// Package watch turns changes to an app's files into reasons to reload it: one for each burst,
// and none for what its build, its editor or the app itself writes.
package watch

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

const (
	// Files must rest this long, and longer in a burst of many files, such as a checkout.
	shortRest, longRest = 50 * time.Millisecond, 400 * time.Millisecond
	burstSize           = 8
	// A file that never rests holds a reload up for no longer than this.
	longestWait = 2 * time.Second
)

// Listener hears from a Watcher, on any goroutine. No function may wait.
type Listener struct {
	Wake func() // Take has changes to return
	Warn func(string)
	// Writes reports whether gpm itself writes a file. named is set if the file is a root of the watch.
	Writes func(path string, named bool) bool
}

// Watcher follows the files of one release.
type Watcher struct {
	Listener
	filter *filter
	ready  chan struct{}
	looks  chan chan struct{}
	ctx    context.Context
	Stop   context.CancelFunc

	mu      sync.Mutex
	burst   map[string]change
	began   time.Time
	timer   *time.Timer
	settled map[string]change
	outputs outputs
	loops   loops
}

type change struct {
	order   int
	at      time.Time
	created bool
}

// Start begins to watch in the background. With rules that fail Check, as stored rules may, it warns
// and watches nothing.
func Start(rules Rules, listener Listener) *Watcher {
	w := &Watcher{
		Listener: listener,
		ready:    make(chan struct{}),
		looks:    make(chan chan struct{}),
		burst:    map[string]change{},
		settled:  map[string]change{},
	}
	var err error
	if w.filter, err = rules.compile(); err != nil {
		w.filter = &filter{Rules: rules}
		go w.Warn("no file is watched: " + err.Error())
	}
	w.ctx, w.Stop = context.WithCancel(context.Background())
	w.timer = time.AfterFunc(time.Hour, w.settle)
	w.timer.Stop()
	if rules.Builds {
		w.outputs.files = map[string]origin{}
	}
	if rules.Poll > 0 {
		go w.poll(w.ctx)
	} else {
		go w.notify(w.ctx)
	}
	return w
}

// Rules returns the rules that the watcher was started with.
func (w *Watcher) Rules() Rules { return w.filter.Rules }

// Ready is closed once no change can be missed.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

func (f *filter) isRoot(path string) bool {
	return slices.ContainsFunc(f.roots, func(r root) bool { return r.path == path })
}

func touched(info fs.FileInfo) bool { return time.Since(info.ModTime()).Abs() < shortRest }

func (w *Watcher) exists(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outputs.exists(path)
}

func (w *Watcher) changed(path string) { w.note(path, false) }

func (w *Watcher) note(path string, created bool) {
	if named := w.filter.isRoot(path); w.Writes(path, named) || w.Writes(Resolve(path), named) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.outputs.claims(path) || w.muted(path) {
		return
	}
	now := time.Now()
	if len(w.burst) == 0 {
		w.began = now
	}
	if _, again := w.burst[path]; !again {
		w.burst[path] = change{len(w.settled) + len(w.burst), now, created}
	} else if now.Sub(w.began) > longestWait {
		return
	}
	rest := shortRest
	if len(w.burst) > burstSize {
		rest = longRest
	}
	w.timer.Reset(max(rest, w.filter.Delay))
}

// muted reports whether a file is ignored as the app's own output. The script never is, whatever its name.
func (w *Watcher) muted(path string) bool { return path != w.filter.Script && w.loops.mutes(path) }

// settle ends a burst of changes.
func (w *Watcher) settle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for path, c := range w.burst {
		// What came and went within a burst was somebody's scratch file.
		if info, err := os.Lstat(path); err == nil && !special(info.Mode()) || err != nil && !c.created {
			if _, waits := w.settled[path]; !waits {
				w.settled[path] = c
			}
		}
	}
	w.burst = map[string]change{}
	w.Wake()
}

// Take returns the files that have changed and come to rest, in the order of their first change.
// The caller must reload for them, and then call Reloaded.
func (w *Watcher) Take() (paths []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.settled) == 0 || len(w.burst) > burstSize {
		return nil
	}
	for _, path := range w.loops.find(w.settled, w.filter.Script) {
		w.Warn(w.relative(path) + " changes after every reload, so the app seems to write it itself; " +
			"it is ignored until the next `gpm reload`, and ignore_watch ignores it for good")
	}
	for path := range w.settled {
		if !w.muted(path) {
			paths = append(paths, path)
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return w.settled[a].order - w.settled[b].order })
	for i, path := range paths {
		paths[i] = w.relative(path)
	}
	w.settled = map[string]change{}
	if len(paths) > 0 {
		clear(w.burst) // The reload is yet to read the files that are still changing.
	}
	return paths
}

// Reloaded notes the end of a reload.
func (w *Watcher) Reloaded() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.loops.reloaded = time.Now()
}

// Reset forgets every change so far, for an operator's reload that is about to read the files.
func (w *Watcher) Reset() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.burst = map[string]change{}
	w.settled = map[string]change{}
	w.loops = loops{}
}

func (w *Watcher) relative(path string) string {
	if relative, err := filepath.Rel(w.filter.Folder, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}
