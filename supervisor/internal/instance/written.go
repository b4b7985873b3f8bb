package instance

import (
	"slices"
	"sync"

	"gpm/logs"
)

// written are the log and pid files of all apps. One is listed before it is made,
// and stays, as its archives and its removal come after its process has gone.
type written struct {
	mu   sync.Mutex
	apps map[string][]string // by path
}

func (w *written) add(path, app string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.apps == nil {
		w.apps = map[string][]string{}
	}
	if !slices.Contains(w.apps[path], app) {
		w.apps[path] = append(w.apps[path], app)
	}
}

// WritesFor lists the apps for which gpm has written a file, or the one that it is an archive of.
// gpm and logrotate both name an archive by a number or a date after the file's name.
func (m *Machine) WritesFor(path string) []string {
	m.written.mu.Lock()
	defer m.written.mu.Unlock()
	apps := m.written.apps[path]
	for n := len(path) - 2; apps == nil && n > 0 && path[n] != '/'; n-- {
		if (path[n] == '.' || path[n] == '-') && '0' <= path[n+1] && path[n+1] <= '9' {
			apps = m.written.apps[path[:n]]
		}
	}
	return apps
}

func (i *Instance) listFiles(output logs.Output) {
	r, all := i.launch.Revision, &i.group.Machine.written
	for _, file := range output.Copies {
		all.add(file.Path, r.Spec.Name)
	}
	if path := PIDFile(r, i.launch.ID); path != "" {
		all.add(path, r.Spec.Name)
	}
}
