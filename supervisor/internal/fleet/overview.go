package fleet

import "gpm/ipc"

// Overview describes every app in detail, but counts no connections.
func (f *Fleet) Overview() (apps []ipc.App) {
	snapshot := f.daemon.Snapshot(true)
	snapshot.Connections = false
	for _, a := range f.apps.all() {
		apps = append(apps, a.Describe(nil, snapshot))
	}
	return apps
}
