package traffic

import (
	"maps"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/process/usage"
	"gpm/supervisor/internal/sockets/addr"
)

// front is the proxy on one address, whichever process runs it.
type front struct {
	doors     *Doors
	address   addr.Address
	tenants   map[string]*tenant
	host      *Proxy // whose sockets it has; nil while it is closed
	processes []*proxyProcess

	restarts, unstable int
	retryAt            time.Time
	lastExit           *ipc.Exit
}

func (f *front) change() func() {
	f.doors.mu.Lock()
	return func() {
		defer f.doors.mu.Unlock()
		f.doors.reconcile(f)
	}
}

func (f *front) live() *proxyProcess {
	if i := slices.IndexFunc(f.processes, func(p *proxyProcess) bool { return !p.Retired }); i >= 0 {
		return f.processes[i]
	}
	return nil
}

func (f *front) serving() *proxyProcess {
	if p := f.live(); p != nil && p.ready {
		return p
	}
	return nil
}

// running lists the tenants that need it.
func (f *front) running() []*tenant {
	return slices.DeleteFunc(slices.Collect(maps.Values(f.tenants)), func(t *tenant) bool { return !t.needs() })
}

func (f *front) needed() bool { return len(f.running()) > 0 }

func (f *front) tell(n events.Notice) {
	for _, t := range f.tenants {
		if t.needs() || !f.needed() {
			t.app.report.Tell(n)
		}
	}
}

func (f *front) reconcile() {
	host := f.host
	if f.tend(); f.needed() && f.live() == nil && !time.Now().Before(f.retryAt) {
		_ = f.spawn(f.running()[0].app) // It is logged, and tried again.
	}
	for _, process := range f.processes {
		f.route(process)
	}
	if len(f.processes) == 0 && !f.needed() {
		f.host, f.retryAt = nil, time.Time{}
	}
	if f.host != nil {
		f.host.steerSockets()
	} else if host != nil {
		host.giveUp()
	}
	if f.host == nil && len(f.tenants) == 0 && f.doors.fronts[f.address] == f {
		delete(f.doors.fronts, f.address)
	}
}

// tend retires the processes that are not needed, and those that a new one must replace.
func (f *front) tend() {
	running := f.running()
	for _, process := range f.processes {
		mayNotServe := func(t *tenant) bool { return !process.mayServe(t) }
		switch replace := len(running) > 0; {
		case !process.drainBy.IsZero() && (replace || !process.replaced):
		case !replace || process.Retired || process.outdated() || slices.ContainsFunc(running, mayNotServe):
			f.retire(process, replace)
		}
	}
}

func (f *front) describe(snapshot *usage.Snapshot) (rows []ipc.Instance) {
	resting := ipc.Instance{
		ID: -1, Index: logs.NoInstance, Status: ipc.Waiting, Addresses: []string{},
		Restarts: f.restarts, RestartsBy: map[string]int{"crash": f.restarts},
		Unstable: f.unstable, LastExit: f.lastExit,
	}
	for _, process := range f.processes {
		row, root := resting, process.child.Root
		row.Status, row.PID, row.Started = ipc.Launching, root.PID, process.child.Started
		if process.Retired {
			row.Status = ipc.Draining
		} else if process.ready {
			row.Status = ipc.Online
		}
		row.Addresses, row.ServerPIDs = []string{f.address.String()}, []int{root.PID}
		if process.conn != nil && !process.counts {
			row.Uncounted = "the proxy is an earlier release's; it ends with its last client"
		}
		snapshot.Measure(&row, root, []addr.Address{f.address})
		rows = append(rows, row)
	}
	if rows == nil {
		return []ipc.Instance{resting}
	}
	return rows
}
