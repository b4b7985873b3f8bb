package watch

import (
	"context"
	"io/fs"
	"time"
)

type stamp struct {
	modified, size int64
	target         string // of a link
}

func stampOf(info fs.FileInfo, target string) stamp {
	if info == nil || info.IsDir() {
		return stamp{target: target}
	}
	return stamp{info.ModTime().UnixNano(), info.Size(), target}
}

// poll learns of changes by looking. However large the tree, it rests four times as long as it looks.
func (w *Watcher) poll(ctx context.Context) {
	before := w.look(0)
	for path := range before {
		w.exists(path)
	}
	close(w.ready)
	for rest := w.filter.Poll; ; {
		var caughtUp chan struct{}
		select {
		case <-ctx.Done():
			return
		case caughtUp = <-w.looks:
		case <-time.After(rest):
		}
		began := time.Now()
		now := w.look(len(before))
		for path, is := range now {
			if was, had := before[path]; !had || was != is {
				w.changed(path)
			}
			delete(before, path)
		}
		for path := range before {
			w.changed(path)
		}
		before = now
		rest = max(w.filter.Poll, 4*time.Since(began))
		if caughtUp != nil {
			close(caughtUp)
		}
	}
}

func (w *Watcher) look(expected int) map[string]stamp {
	stamps := make(map[string]stamp, expected)
	tree := walker{
		filter: w.filter,
		visit: func(path, _ string, entry fs.DirEntry) {
			if info, err := entry.Info(); err == nil && !entry.IsDir() && !special(entry.Type()) {
				stamps[path] = stampOf(info, "")
			}
		},
		link: func(path string, to target) { stamps[path] = stampOf(to.info, to.real) },
	}
	for _, r := range w.filter.roots {
		tree.walk(r.path)
	}
	return stamps
}
