package instance

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/ingress/serve"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/node/preload"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/revision/resolve"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/handoff"
	"gpm/supervisor/internal/sockets/port"
	"gpm/supervisor/internal/store"
)

// Spawn starts the process, after those of earlier calls. Calls for one group must not overlap.
func (i *Instance) Spawn() {
	r, last, ended := i.launch.Revision, i.group.lastSpawn, make(chan struct{})
	earlier := last.ended
	if last.revision != r && last.revision != nil && last.revision.Routing.TLS != nil {
		earlier = nil // That spawn may be waiting for a certificate which this revision does not need.
	}
	i.group.lastSpawn = spawnTurn{r, ended}
	i.group.members.Store(i.key, i)
	if r.Routing.TLS != nil {
		i.actor.Post(func() {
			var ctx context.Context
			ctx, i.cancelSpawn = context.WithCancel(context.Background())
			go i.certifyAndSpawn(ctx, earlier, ended)
		})
		return
	}
	i.actor.Post(func() {
		if earlier != nil {
			<-earlier
		}
		defer close(ended)
		if err := i.spawn(); err != nil {
			i.release()
			i.report(model.SpawnFailed{Err: err})
		}
	})
}

func (i *Instance) spawn() error {
	r := i.launch.Revision
	if r.Unbuilt != "" {
		return fmt.Errorf("it has not been built (%s); `gpm start` builds it", r.Unbuilt)
	} else if err := i.group.needs.Balancer.Open(r); err != nil {
		return err
	}
	if r.MayBindItself() {
		i.startup.mark = i.group.needs.Shared.listeners.current()
	}
	launch := child.Launch{
		Command: keeper.Command{
			Path: r.Path, Args: r.Args, HasInput: r.KeepsInputOpen(),
			Handoff: i.launch.Handoff, ReportConnects: i.launch.HidePorts,
		},
		Limited: true,
		Env:     r.Env.With(r.Identity(i.launch.ID, i.launch.Index)),
		Lease:   func(address addr.Address) (port.Lease, int, error) { return i.sockets.lease(0, address, false) },
	}
	if err := i.equip(&launch); err != nil {
		return fmt.Errorf("cannot run %s: %w", r.Path, err)
	}
	launch.Record = store.LaunchRecord(i.launch, i.found.PrivatePort)
	what := fmt.Sprint("revision ", r.Number)
	c, err := i.group.needs.Spawner.Spawn(i.spec(), launch, what)
	if err != nil {
		return err
	}
	i.attach(c)
	i.found.Settling, i.found.Incomplete = i.startsUnsettled()
	i.report(model.Spawned{Root: model.Root(c.Root), Started: c.Started})
	i.report(events.Emit(ipc.Event{Type: ipc.EventSpawn, Message: child.Started(what, c.Root.PID)}))
	return nil
}

func (i *Instance) spec() child.Spec {
	spec := child.Spec{
		Serial:   i.launch.Serial,
		Revision: i.launch.Revision,
		Output:   i.group.Output(i.launch.Revision, i.launch.ID, i.launch.Index),
		Serve:    i.listen,
		Events: child.Events{
			Exited: func() { i.actor.Post(i.exited) },
			Called: func(call handoff.Call) { i.actor.Post(func() { i.sockets.called(call) }) },
		},
	}
	i.listFiles(spec.Output)
	if i.launch.Revision.Spec.WaitReady {
		spec.Notified = func() { i.actor.Call(func() { i.found.SaidReady = true }) }
	}
	return spec
}

func (i *Instance) equip(launch *child.Launch) (err error) {
	r := i.launch.Revision
	if launch.Env["GPM_CONFIG"], err = i.group.needs.Config.For(r.Account); err != nil {
		return err
	}
	if home := i.group.PM2Home(r); home != "" {
		launch.Env["PM2_HOME"] = home
	}
	if r.Sharing() == ipc.Proxy {
		if i.found.PrivatePort, err = i.group.needs.Shared.private.Take(i.key); err != nil {
			return err
		}
		launch.Env["PORT"] = strconv.Itoa(int(i.found.PrivatePort))
	}
	if r.ServesFiles() {
		launch.Env[serve.PrivateVar] = strings.Join(privateFiles(r, i.group.needs.Dir.Home), "\n")
	}
	if r.Preloads() && !i.launch.NoPreload {
		return i.addPreload(launch)
	}
	return nil
}

// PM2Home leads PM2's library to gpm. It is empty if the app declares its own.
func (g *Group) PM2Home(r *revision.Revision) string {
	if _, has := r.Env["PM2_HOME"]; has && !slices.Contains(r.Inherited(), "PM2_HOME") {
		return ""
	}
	return g.needs.Dir.PM2Home()
}

// addPreload has every Node process of a command load the preload first.
func (i *Instance) addPreload(launch *child.Launch) error {
	r, env := i.launch.Revision, launch.Env
	script, err := i.group.needs.Dir.InstallPreload(r.Account)
	env["NODE_OPTIONS"] = strings.TrimSpace(preload.Option(script) + " " + env["NODE_OPTIONS"])
	if r.ReplacesNodeOptions && env["PATH"] != "" { // The script's folder has a node that puts the option back.
		env["GPM_PRELOAD"], env["PATH"] = preload.Option(script), filepath.Dir(script)+":"+env["PATH"]
	}
	if limit := time.Duration(r.Spec.LogBlockedLoop); limit > 0 {
		env["GPM_BLOCKED_LOOP_MS"] = strconv.FormatInt(max(limit.Milliseconds(), 1), 10)
	}
	if resolve.IgnoresNodeOptions(r) {
		launch.Command.Args = slices.Insert(slices.Clone(r.Args), 1, "--require", script)
	}
	return err
}

func (i *Instance) release() {
	i.group.needs.Shared.private.Release(i.key)
	i.group.members.Delete(i.key)
	if user := i.launch.Revision.Account; user != nil {
		i.group.needs.Config.Exclude(user, i.group.runsAs)
	}
}
