package ingress

import (
	"gpm/ipc"
	"gpm/supervisor/internal/ingress/proxymodel"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/process/usage"
	"gpm/supervisor/internal/sockets/addr"
)

// Describe lists the app's proxies, and measures them on the caller's goroutine.
func (a *App) Describe(snapshot *usage.Snapshot) (described []ipc.Instance) {
	if !a.usesProxy.Load() {
		return nil
	}
	var rows []proxymodel.Row
	roots := map[*proxymodel.Process]proc.Root{}
	a.manager.call(func() {
		rows = a.state.Rows()
		for _, row := range rows {
			if row.Process != nil {
				roots[row.Process] = a.manager.runners[row.Process].root
			}
		}
	})
	for _, row := range rows {
		if row.Process != nil {
			snapshot.Measure(&row.Instance, roots[row.Process], []addr.Address{row.Process.Address})
		}
		described = append(described, row.Instance)
	}
	return described
}

// Sharer names another app whose requests would reach a socket that this app opened on an address, or returns "".
func (a *App) Sharer(address addr.Address) (name string) {
	if a.usesProxy.Load() {
		a.manager.actor.Call(func() { name = a.state.Sharer(address) })
	}
	return name
}
