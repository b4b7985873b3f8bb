package instance

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"gpm/logs"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/watch"
)

// writtenGrace is how long a file stays listed after its revision has gone.
// The file's last archive and its removal come after that.
const writtenGrace = time.Minute

// written lists the log and pid files of all apps, so that no watch takes a write to them for a change.
// A file is listed before it is made. It is safe for concurrent use.
type written struct {
	mu      sync.Mutex
	writers map[string][]writer // by path
}

// writer is one revision of an app. The group tells an app from a deleted app that had the same name.
type writer struct {
	group    *Group
	app      string
	revision int
}

// add lists a file also by its real path, as a watch may reach the file by that path, or by another link.
func (w *written) add(path string, by writer) {
	names := []string{path, watch.Resolve(path)}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writers == nil {
		w.writers = map[string][]writer{}
	}
	for _, name := range names {
		if !slices.Contains(w.writers[name], by) {
			w.writers[name] = append(w.writers[name], by)
		}
	}
}

// forgetLater drops the files of one revision after writtenGrace, but for those that another revision has too.
func (w *written) forgetLater(group *Group, revision int) {
	hasGone := func(by writer) bool { return by.group == group && by.revision == revision }
	time.AfterFunc(writtenGrace, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for path, writers := range w.writers {
			w.writers[path] = slices.DeleteFunc(writers, hasGone)
			if len(w.writers[path]) == 0 {
				delete(w.writers, path)
			}
		}
	})
}

// WritesFor returns the log or pid file that a path is, or is a copy or an archive of, and the apps that have that file.
func (s *Shared) WritesFor(path string) (file string, apps []string) {
	s.written.mu.Lock()
	defer s.written.mu.Unlock()
	for file = path; !strings.HasSuffix(file, "/") && file != ""; file = file[:len(file)-1] {
		if writers := s.written.writers[file]; writers != nil && isSuffix(path[len(file):], file) {
			for _, by := range writers {
				apps = append(apps, by.app)
			}
			return file, apps
		}
	}
	return "", nil
}

// isSuffix holds for log.1 and out.log.old, and not for log.js or out.logger.js.
func isSuffix(rest, file string) bool {
	after := strings.TrimLeft(rest, ".-_")
	return rest == "" || after != rest && filepath.Ext(file) != "" || strings.IndexFunc(after, unicode.IsDigit) == 0
}

func (g *Group) listFiles(launch *model.Launch, output logs.Output) {
	r, all := launch.Revision, &g.needs.Shared.written
	by := writer{group: g, app: r.Spec.Name, revision: launch.Number}
	for _, file := range output.Copies {
		all.add(file.Path, by)
	}
	if path := PIDFile(r, launch.ID); path != "" {
		all.add(path, by)
	}
}

// ForgetFiles is called for a revision that is no longer on record, and so will not run again.
func (g *Group) ForgetFiles(revision int) { g.needs.Shared.written.forgetLater(g, revision) }
