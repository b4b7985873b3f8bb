package supervisor

import (
	"cmp"
	"log"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/internal/revision"
)

// view is an app as it was last stored. It never changes, so reading it waits for nobody.
type view struct {
	revision  *revision.Revision
	config    ipc.Config
	history   []ipc.Attempt
	incidents []ipc.Incident
	reloads   map[ipc.Outcome]int
	count     int
	caveats   []string
	owed      bool
	ids       []int // by index
	rows      []row
}

type row struct {
	ipc.Instance
	key      string // empty if no process runs
	root     proc.Root
	surveyed bool
	handoff  bool
	revision *revision.Revision
}

func (p *process) status() ipc.Status {
	if p.Unhealthy && p.Phase == serving {
		return ipc.Unhealthy
	} else if p.Incomplete && p.Phase == serving {
		return ipc.Launching
	}
	return map[phase]ipc.Status{starting: ipc.Launching, serving: ipc.Online, draining: ipc.Draining, stopping: ipc.Stopping}[p.Phase]
}

func (a *app) publish() {
	v := &view{revision: a.current(), config: a.Config, history: a.History, incidents: a.Incidents, reloads: a.Reloads, count: a.Count, owed: a.Owed}
	v.caveats = a.caveats()
	rowOf := func(s *slot) row {
		return row{Instance: ipc.Instance{
			ID: s.ID, Name: a.name, Namespace: v.revision.Spec.Namespace, Index: s.Index, Status: a.restingStatus(s),
			Revision: a.Current, Addresses: []string{}, Restarts: s.Restarts, Unstable: s.Unstable, LastExit: s.LastExit, NextRun: a.NextRun,
		}}
	}
	for _, s := range a.Slots {
		if v.ids = append(v.ids, s.ID); len(s.processes) == 0 {
			v.rows = append(v.rows, rowOf(s))
		}
	}
	for _, s := range a.proxies {
		if len(s.processes) == 0 {
			v.rows = append(v.rows, rowOf(s))
		}
	}
	for _, p := range a.Processes {
		r := rowOf(p.slot)
		r.Status, r.PID, r.Revision, r.Started = p.status(), p.root.PID, p.Revision, p.started
		r.key, r.root, r.surveyed, r.NodeVersion = p.key, p.root, p.mayBindItself(), p.node
		r.revision, r.PrivatePort, r.HealthError = p.revision, p.PrivatePort, p.Sickness
		r.handoff = p.Handoff && p.Revision == a.Current
		v.rows = append(v.rows, r)
	}
	// The process that serves comes first, for scripts that take one row for each id.
	slices.SortStableFunc(v.rows, func(a, b row) int {
		rank := func(r row) int {
			return slices.Index([]ipc.Status{ipc.Online, ipc.Unhealthy, ipc.Launching, ipc.Draining, ipc.Stopping}, r.Status)
		}
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(rank(a), rank(b)))
	})
	a.view.Store(v)
}

// Apps describes the apps that the targets match, or all of them. An error is an *ipc.Error.
func (s *Supervisor) Apps(targets []string, connections bool) ([]ipc.App, error) {
	matches, err := s.match(targets)
	return s.describe(matches, connections), err
}

func (s *Supervisor) describe(matches []match, connections bool) []ipc.App {
	table, err := s.scanner.Scan()
	if err != nil {
		log.Printf("cannot measure the instances: %v", err)
		table = new(proc.Table)
	}
	var survey port.Survey
	apps := make([]ipc.App, 0, len(matches))
	for _, m := range matches {
		v, leases := m.app.view.Load(), m.app.ports.Leases()
		r := v.revision
		described := ipc.App{
			Name: m.app.name, File: r.File, Spec: r.Spec, Created: m.app.created, Revision: r.Number, Mode: r.Mode(), Sharing: r.Sharing(),
			Script: r.Script, Command: r.Args, Cwd: r.Cwd, Env: r.Env, LogFile: s.logs.Path(m.app.name), Count: v.count,
			Base: r.Base, Environment: r.Environment, Release: r.Folder(), History: v.history, Reloads: v.reloads, Instances: []ipc.Instance{},
		}
		described.ConfigVersion = v.config.Version
		if described.LostLogLines, err = m.app.log.Lost(); err != nil {
			described.LogError = err.Error()
		}
		if described.Sharing == ipc.Unshared && len(leases) > 0 { // The shell has run Node.
			described.Sharing = ipc.Preload
		}
		if slices.ContainsFunc(v.rows, func(row row) bool { return row.handoff }) {
			described.Sharing = ipc.Handoff
		}
		for _, row := range v.rows {
			if m.ids != nil && !slices.Contains(m.ids, row.ID) {
				continue
			}
			if row.key != "" {
				s.measure(&row, table.Tree(row.root), &survey, leases[row.key], connections)
			}
			if row.ID < 0 {
				described.Proxies = append(described.Proxies, row.Instance)
			} else {
				row.OutFile, row.ErrorFile = m.app.logFiles(cmp.Or(row.revision, r), row.ID)
				row.PIDFile = pidFile(cmp.Or(row.revision, r), row.ID)
				described.Instances = append(described.Instances, row.Instance)
			}
		}
		if connections {
			described.Exits, described.Warnings = v.incidents, slices.Clone(v.caveats)
		}
		if connections && spreadsByAddress(r, v.count) {
			if warning := oneClientWarning(leases); warning != "" {
				described.Warnings = append(described.Warnings, warning)
			}
		}
		apps = append(apps, described)
	}
	return apps
}

func (s *Supervisor) measure(r *row, tree []proc.Process, survey *port.Survey, leases []port.Lease, connections bool) {
	var bound []port.Address
	if r.surveyed {
		bound, _ = survey.Listening(tree)
		bound = withoutInspector(bound, r.Index, tree)
	}
	addresses := withLeases(bound, leases)
	if connections && len(addresses) > 0 {
		if open, err := survey.Connections(tree, addresses); err == nil {
			r.Connections = &ipc.Connections{Open: len(open), Queued: survey.Queued(tree)}
		}
	}
	for _, address := range publicAddresses(addresses, r.PrivatePort, r.revision) {
		r.Addresses = append(r.Addresses, address.String())
	}
	r.ServerPIDs = examine(tree, leases, survey).Servers(r.root.PID)
	for _, member := range tree {
		r.Memory += ipc.Size(member.Memory())
	}
	r.CPU = s.meter.percent(r.root, r.Started, tree)
}
