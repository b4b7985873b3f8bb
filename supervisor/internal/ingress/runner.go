package ingress

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/actor"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/ingress/proxy"
	"gpm/supervisor/internal/ingress/proxymodel"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/process/kill"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
	"gpm/supervisor/internal/store"
	"gpm/supervisor/internal/traffic"
)

// runner carries out the effects on one proxy's process, and reports the process's events to the model.
type runner struct {
	manager *Manager
	owner   *App
	process *proxymodel.Process
	// queue runs the calls to the keeper in order.
	queue *actor.Actor
	// child is set before known is closed. The model has heard of the process by then.
	child *child.Child
	known chan struct{}

	// These belong to the manager's actor.
	root        proc.Root
	conn        *channel.Conn // the last on which the proxy has attached
	cancelDrain context.CancelFunc
}

func newRunner(owner *App, process *proxymodel.Process) *runner {
	return &runner{
		manager: owner.manager, owner: owner, process: process,
		queue: actor.Serial(), known: make(chan struct{}), cancelDrain: func() {},
	}
}

func (r *runner) record(retired bool) []byte {
	return store.Proxy{Serial: r.process.Serial, Address: r.process.Address, Retired: retired}.Record()
}

func (r *runner) spec() child.Spec {
	address := r.process.Address
	return child.Spec{
		Serial:   r.process.Serial,
		Revision: revision.OfProxy(address, os.Args[0], proxy.Arg, address.String()),
		Output:   logs.Output{Instance: logs.NoInstance, ID: -1},
		Serve:    r.listen,
	}
}

// spawn starts the proxy as the daemon's user, with its channel in the home. The proxy becomes the account by itself.
func (r *runner) spawn(account *revision.Account) {
	r.queue.Post(func() {
		spawner := r.owner.spawner
		spec := r.spec()
		if account != nil {
			spec.Revision.Args = append(spec.Revision.Args, fmt.Sprintf("%d:%d", account.Uid, account.Gid))
		}
		what := "the proxy for " + r.process.Address.String()
		c, err := spawner.Spawn(spec, child.Launch{
			Command: keeper.Command{Args: spec.Revision.Args},
			Env:     ipc.Env{"GPM_HOME": spawner.Home()},
			Record:  r.record(false),
			Lease: func(address addr.Address) (port.Lease, int, error) {
				return spawner.Lease(spawner.KeyOf(r.process.Serial), 0, address, nil)
			},
		}, what)
		if err != nil {
			r.manager.actor.Post(func() {
				r.process.SpawnFailed(err)
				delete(r.manager.runners, r.process)
			})
			return
		}
		r.child = c
		r.manager.actor.Post(func() {
			r.root = c.Root
			r.process.Spawned(c.Root.PID, c.Started, child.Started(what, c.Root.PID))
		})
		r.follow()
	})
}

func (r *runner) adopt(entry keeper.Entry, exposed bool) {
	spec := r.spec()
	if exposed { // The channel's socket is in the folder for other users, and must be removed from there.
		spec.Revision.Account = new(revision.Account)
	}
	r.child = r.owner.spawner.Adopt(spec, entry)
	r.follow()
}

// follow lets the proxy's messages through, and reports the proxy's exit.
func (r *runner) follow() {
	close(r.known)
	go func() {
		<-r.child.Exited
		output := r.child.Output.Flush()
		r.manager.actor.Post(func() { r.process.Exited(r.child.Exit, output) })
	}()
}

func (r *runner) retire(by time.Time) {
	ctx, cancel := context.WithDeadline(context.Background(), by)
	r.cancelDrain = cancel
	r.queue.Post(func() {
		// The proxy drains even if the record is lost. A new daemon then finds two proxies, and retires the older.
		r.owner.spawner.LogError(r.child.SetRecord(r.record(true)))
		r.owner.ports.apply()
		go func() {
			defer cancel()
			r.owner.sockets.Drain(ctx, traffic.Leaver{Child: r.child, Tell: r.reportRetired})
			r.manager.actor.Post(r.process.Drained)
		}()
	})
}

// reportRetired lets the model tell the proxy to drain, and returns the connection on which the proxy is told.
func (r *runner) reportRetired() (told []*channel.Conn) {
	r.manager.call(func() {
		r.process.Retired()
		if r.conn != nil {
			told = append(told, r.conn)
		}
	})
	return told
}

func (r *runner) stop(killAt time.Time) {
	r.cancelDrain()
	go kill.Ladder{Find: r.child.Tree, Ask: kill.Signal(syscall.SIGINT), Deadline: killAt}.Run()
}

func (r *runner) kill() {
	r.queue.Post(func() { _ = r.child.Signal(syscall.SIGKILL) }) // The process may have exited.
}

func (r *runner) release() {
	r.cancelDrain()
	r.queue.Post(func() {
		r.owner.ports.apply()
		r.child.Release()
		r.manager.actor.Post(func() {
			r.process.Released()
			delete(r.manager.runners, r.process)
		})
	})
}
