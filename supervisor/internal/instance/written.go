package instance

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"gpm/logs"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/watch"
)

// written are the log and pid files of all apps. One is listed before it is made,
// and stays, as its archives and its removal come after its process has gone.
type written struct {
	mu   sync.Mutex
	apps map[string][]string // by path
}

// add lists a file also by its real path, as a watch may reach it by that, or by another link.
func (w *written) add(path, app string) {
	names := []string{path, watch.Resolve(path)}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.apps == nil {
		w.apps = map[string][]string{}
	}
	for _, name := range names {
		if !slices.Contains(w.apps[name], app) {
			w.apps[name] = append(w.apps[name], app)
		}
	}
}

// WritesFor returns the log or pid file that a path is, or is a copy or an archive of, and the apps that have it.
func (m *Shared) WritesFor(path string) (file string, apps []string) {
	m.written.mu.Lock()
	defer m.written.mu.Unlock()
	for file = path; !strings.HasSuffix(file, "/") && file != ""; file = file[:len(file)-1] {
		if apps = m.written.apps[file]; apps != nil && isSuffix(path[len(file):], file) {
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
	for _, file := range output.Copies {
		all.add(file.Path, r.Spec.Name)
	}
	if path := PIDFile(r, launch.ID); path != "" {
		all.add(path, r.Spec.Name)
	}
}
