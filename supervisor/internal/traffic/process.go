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
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/ingress/proxy"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/process/kill"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
	"gpm/supervisor/internal/store"
)

const (
	// handoverDrain is how long a proxy may serve its clients beside the one that has replaced it.
	handoverDrain = 10 * time.Minute
	// nobody runs a proxy whose apps have different users, so that none of those can reach the others' traffic.
	nobody = 65534
)

// proxyProcess is one run of a front.
type proxyProcess struct {
	store.Proxy
	site    *child.Spawner
	child   *child.Child
	adopted bool
	// exposed is set for an earlier release's proxy that was started as an app's user.
	// That user can read its memory and connect to its channel, so it is sent no key.
	exposed bool
	ready   bool
	failure error

	// These are set when it retires.
	replaced bool
	drainBy  time.Time
	cutShort context.CancelFunc

	// These are set when it attaches.
	conn       *channel.Conn
	self       *channel.Proxy // nil for an earlier release's, which has one app
	counts     bool           // the first release's does not, and knows no canary
	routes     map[string]*routes
	version    int // of the last routes
	instructed bool
}

func (p *proxyProcess) closing() bool { return p.Retired && !p.replaced }

// outdated reports whether it runs another binary than this daemon, as after an update.
func (p *proxyProcess) outdated() bool {
	if p.conn == nil || !p.adopted {
		return false
	}
	p.adopted = p.exposed || p.self == nil || p.self.Binary != proc.OwnBinary()
	return p.adopted
}

func (p *proxyProcess) mayServe(t *tenant) bool {
	return p.self == nil || p.self.UID == t.uid() || p.self.UID == nobody
}

func (f *front) account() *revision.Account {
	running := f.running()
	if slices.ContainsFunc(running, func(t *tenant) bool { return t.uid() != running[0].uid() }) {
		return &revision.Account{Credential: syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return running[0].settings.Account
}

// specOf has the proxy start as the daemon's user, with its channel in the home. It becomes the account by itself.
func (f *front) specOf(process *proxyProcess, account *revision.Account) child.Spec {
	r := revision.OfProxy(f.address, os.Args[0], proxy.Arg, f.address.String())
	if account != nil {
		r.Args = append(r.Args, fmt.Sprintf("%d:%d", account.Uid, account.Gid))
	}
	return child.Spec{
		Serial:   process.Serial,
		Revision: r,
		Output:   logs.Output{Instance: logs.NoInstance, ID: -1},
		Serve:    func(conn *channel.Conn) { f.listen(process, conn) },
	}
}

// spawn makes the app the host, unless the front has one.
func (f *front) spawn(app *Proxy) (err error) {
	if f.host == nil {
		f.host = app
	}
	f.doors.serial--
	site := f.host.site
	process := &proxyProcess{Proxy: store.Proxy{Serial: f.doors.serial, Address: f.address}, site: site}
	spec, what := f.specOf(process, f.account()), "the proxy for "+f.address.String()
	process.child, err = site.Spawn(spec, child.Launch{
		Command: keeper.Command{Args: spec.Revision.Args},
		Env:     ipc.Env{"GPM_HOME": site.Home()},
		Record:  process.Record(),
		Lease: func(address addr.Address) (port.Lease, int, error) {
			return site.Lease(site.KeyOf(process.Serial), 0, address, nil)
		},
	}, what)
	if err != nil {
		f.tell(events.Note("%v", err).About(logs.NoInstance))
		f.backOff(false)
		return err
	}
	started := ipc.Event{Type: ipc.EventSpawn, Message: child.Started(what, process.child.Root.PID)}
	f.tell(process.about(events.Emit(started)))
	if !f.retryAt.IsZero() {
		f.restarts, f.retryAt = f.restarts+1, time.Time{}
	}
	f.processes = append(f.processes, process)
	go f.follow(process)
	return nil
}

// Adopt takes over a proxy of an earlier daemon, which goes on with the routes that it has.
// It comes between Restoring and Steer.
func (p *Proxy) Adopt(held store.Proxy, entry keeper.Entry) {
	defer p.change()()
	f, process := p.enter(held.Address), &proxyProcess{Proxy: held, site: p.site, adopted: true, ready: true}
	process.Retired = held.Retired || f.live() != nil
	f.host, f.processes, p.doors.serial = p, append(f.processes, process), min(p.doors.serial, held.Serial)
	spec := f.specOf(process, nil)
	process.exposed = p.site.HasGuestChannel(held.Serial)
	if process.exposed {
		spec.Revision.Account = new(revision.Account) // Its channel is removed from where it is.
	}
	process.child = p.site.Adopt(spec, entry)
	go f.follow(process)
}

// giveUp follows the end of a front that it has hosted. The port of an app that runs closes by itself.
func (p *Proxy) giveUp() {
	p.steerSockets()
	if p.plan.Stopped && !slices.ContainsFunc(p.fronts, func(f *front) bool { return f.host == p }) {
		p.next.CloseUnused(context.Background())
	}
}

func (p *proxyProcess) about(n events.Notice) events.Notice {
	return n.From(logs.NoInstance, p.child.Root.PID, 0)
}

func (f *front) backOff(stable bool) {
	backoff := model.BackoffAfter(new(ipc.Spec), f.unstable, stable)
	f.unstable = backoff.Unstable
	if backoff.CrashLoop {
		f.tell(backoff.CrashLoopAlert(f.lastExit).About(logs.NoInstance))
	}
	delay := backoff.Delay
	f.retryAt = time.Now().Add(delay)
	time.AfterFunc(delay, func() { f.change()() })
}

// follow lasts as long as the process. One that is not ready in time is killed.
func (f *front) follow(process *proxyProcess) {
	c, usual := process.child, ipc.DefaultSpec()
	late := time.AfterFunc(time.Duration(usual.ListenTimeout), func() {
		defer f.change()()
		if !process.ready {
			_ = c.Signal(syscall.SIGKILL) // It may have exited.
		}
	})
	<-c.Exited
	late.Stop()
	exit, output := c.Exit, c.Output.Flush()

	defer f.change()()
	if f.lastExit = &exit; process.replaced {
		exit.Cause = "another proxy has taken its place"
	} else if process.Retired {
		exit.Cause = "it is no longer needed"
	} else {
		process.Retired = true
		for _, t := range f.running() {
			t.app.report.Crashed(ipc.Incident{Exit: exit, Index: logs.NoInstance, PID: c.Root.PID, Output: output})
		}
		f.backOff(exit.Time.Sub(c.Started) >= time.Duration(usual.MinUptime))
		if !process.ready {
			process.failure = &ipc.Error{Message: fmt.Sprintf("the proxy %s before it was ready", exit), Output: output}
		}
	}
	notice := events.Record(ipc.EventExit, "pid %d %s", c.Root.PID, exit)
	notice.Exit = &exit
	f.tell(process.about(notice))
	c.Release()
	f.processes = slices.DeleteFunc(f.processes, func(other *proxyProcess) bool { return other == process })
}

// retire has a proxy finish its connections, and then ends it. One that was replaced may be told to hurry.
func (f *front) retire(process *proxyProcess, replaced bool) {
	limit := model.StopDrain
	if replaced {
		limit = handoverDrain
	}
	process.Retired, process.replaced, process.drainBy = true, replaced, time.Now().Add(limit)
	if process.cutShort != nil {
		time.AfterFunc(limit, process.cutShort)
		process.instruct()
		return
	}
	c, sockets := process.child, f.host.next
	process.site.LogError(c.SetRecord(process.Record()))
	ctx, cancel := context.WithDeadline(context.Background(), process.drainBy)
	process.cutShort = cancel
	go func() {
		defer cancel()
		sockets.Drain(ctx, Leaver{Child: c, Tell: func() []*channel.Conn {
			defer f.change()()
			return process.instruct()
		}})
		kill.Ladder{Find: c.Tree, Ask: kill.Signal(syscall.SIGINT), Deadline: time.Now().Add(model.StopDrain)}.Run()
	}()
}
