package traffic

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/child"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/kill"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/store"
	"gpm/supervisor/internal/usage"
	"gpm/supervisor/keeper"
	"gpm/supervisor/proxy"
)

// front is the proxy on one address, whichever process runs it.
type front struct {
	address   port.Address
	settings  *revision.Revision // the last that a plan had for it
	processes []*proxyProcess

	restarts, unstable int
	retryAt            time.Time
	lastExit           *ipc.Exit
}

type proxyProcess struct {
	store.Proxy
	child   *child.Child
	ready   bool
	failure error
	drainBy time.Time
	routes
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

// tend keeps a front running while it is needed, and retires it then.
func (p *Proxy) tend(f *front) {
	needed := p.plan.Proxies[f.address]
	for _, process := range f.processes {
		outdated := p.plan.Guarded && process.conn != nil && !process.counts
		if (needed == nil || process.Retired || outdated) && process.drainBy.IsZero() {
			p.retire(process)
		}
	}
	if needed == nil {
		return
	}
	if f.settings = needed; f.live() == nil && !time.Now().Before(f.retryAt) {
		_ = p.spawn(f) // It is logged, and tried again.
	}
}

func (p *Proxy) specOf(f *front, process *proxyProcess) child.Spec {
	r := revision.OfProxy(f.address, os.Args[0], proxy.Arg, p.site.Name)
	r.Account = f.settings.Account
	return child.Spec{
		Serial:   process.Serial,
		Revision: r,
		Output:   logs.Output{Instance: logs.NoInstance, ID: -1},
		Serve:    func(conn *channel.Conn) { p.listen(process, conn) },
	}
}

func (p *Proxy) spawn(f *front) (err error) {
	p.serial--
	process := &proxyProcess{Proxy: store.Proxy{Serial: p.serial, Address: f.address}}
	spec, what := p.specOf(f, process), "the proxy for "+f.address.String()
	process.child, err = p.site.Spawn(spec, child.Launch{
		Command: keeper.Command{Args: spec.Revision.Args},
		Env:     ipc.Env{"GPM_HOME": p.site.Parent.Dir.Home},
		Record:  process.Record(),
		Lease: func(address port.Address) (port.Lease, int, error) {
			return p.site.Lease(p.site.Key.Process(process.Serial), 0, address, nil)
		},
	}, what)
	if err != nil {
		p.report.Tell(events.Note("%v", err).About(logs.NoInstance))
		p.backOff(f, false)
		return err
	}
	p.tell(process, events.Emit(ipc.Event{Type: ipc.EventSpawn, Message: child.Started(what, process.child.Root.PID)}))
	if !f.retryAt.IsZero() {
		f.restarts, f.retryAt = f.restarts+1, time.Time{}
	}
	f.processes = append(f.processes, process)
	go p.follow(f, process)
	return nil
}

// Adopt takes over a proxy of an earlier daemon, which goes on with the routes that it has. Steer must follow.
func (p *Proxy) Adopt(held store.Proxy, entry keeper.Entry, settings *revision.Revision) {
	defer p.change()()
	f, process := p.frontOn(held.Address), &proxyProcess{Proxy: held, ready: true}
	process.Retired = held.Retired || f.live() != nil
	f.settings, f.processes, p.serial = settings, append(f.processes, process), min(p.serial, held.Serial)
	process.child = p.site.Adopt(p.specOf(f, process), entry)
	go p.follow(f, process)
}

func (p *Proxy) tell(process *proxyProcess, n events.Notice) {
	p.report.Tell(n.From(logs.NoInstance, process.child.Root.PID, 0))
}

func (p *Proxy) backOff(f *front, stable bool) {
	if f.unstable++; stable {
		f.unstable = 0
	}
	if f.unstable == model.CrashLoop {
		message := fmt.Sprintf("has had %d unstable runs in a row", f.unstable)
		loop := ipc.Event{Type: ipc.EventCrashLoop, Exit: f.lastExit, Message: message}
		p.report.Tell(events.Emit(loop).About(logs.NoInstance))
	}
	delay := model.RestartDelay(new(ipc.Spec), f.unstable)
	f.retryAt = time.Now().Add(delay)
	time.AfterFunc(delay, func() { p.change()() })
}

// follow lasts as long as the process. One that is not ready in time is killed.
func (p *Proxy) follow(f *front, process *proxyProcess) {
	c, usual := process.child, ipc.DefaultSpec()
	late := time.AfterFunc(time.Duration(usual.ListenTimeout), func() {
		defer p.change()()
		if !process.ready {
			_ = p.site.Parent.Keeper.Signal(c.Key, syscall.SIGKILL) // It may have exited.
		}
	})
	<-c.Exited
	late.Stop()
	exit, output := c.Exit, c.Output.Flush()

	defer p.change()()
	if f.lastExit = &exit; process.Retired {
		exit.Cause = "it is no longer needed"
	} else {
		process.Retired = true
		p.report.Crashed(ipc.Incident{Exit: exit, Index: logs.NoInstance, PID: c.Root.PID, Output: output})
		p.backOff(f, exit.Time.Sub(c.Started) >= time.Duration(usual.MinUptime))
		if !process.ready {
			message := fmt.Sprintf("the proxy %s before it was ready", exit)
			process.failure = &ipc.Error{App: p.site.Name, Message: message, Output: output}
		}
	}
	notice := events.Record(ipc.EventExit, "pid %d %s", c.Root.PID, exit)
	notice.Exit = &exit
	p.tell(process, notice)
	c.Release()
	f.processes = slices.DeleteFunc(f.processes, func(other *proxyProcess) bool { return other == process })
}

// retire has a proxy finish its connections, and then ends it.
func (p *Proxy) retire(process *proxyProcess) {
	c := process.child
	process.Retired, process.drainBy = true, time.Now().Add(model.StopDrain)
	p.site.Complain(p.site.Parent.Keeper.Put(c.Key, process.Record()))
	ctx, cancel := context.WithDeadline(context.Background(), process.drainBy)
	go func() {
		defer cancel()
		p.next.Drain(ctx, Leaver{Child: c, Tell: func() []*channel.Conn {
			defer p.change()()
			return process.instruct()
		}})
		kill.Ladder{Find: c.Tree, Ask: kill.Signal(syscall.SIGINT), Deadline: time.Now().Add(model.StopDrain)}.Run()
	}()
}

func (f *front) describe(snapshot *usage.Snapshot) (rows []ipc.Instance) {
	resting := ipc.Instance{
		ID: -1, Index: logs.NoInstance, Status: ipc.Waiting, Addresses: []string{},
		Restarts: f.restarts, Unstable: f.unstable, LastExit: f.lastExit,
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
			row.Uncounted = "the proxy is an earlier release's; a guarded reload replaces it, and so does a stop"
		}
		snapshot.Measure(&row, root, []port.Address{f.address})
		rows = append(rows, row)
	}
	if rows == nil {
		return []ipc.Instance{resting}
	}
	return rows
}
