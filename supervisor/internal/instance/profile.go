package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/node/profiler"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/sockets/port"
)

const (
	// longestShed bounds each wait for the clients of an instance that leaves the traffic for a snapshot.
	longestShed = 3 * time.Second
	// memoryGrace lets a process give back what its snapshot took before max_memory_restart applies again.
	memoryGrace = time.Minute
)

// ErrProfiling refuses a second profile.
var ErrProfiling = errors.New("another profile of it is being taken; try again when that has ended")

// Profile is the look into one process of an instance.
type Profile struct {
	*profiler.Session
	// Others are the Node processes below it.
	Others []int

	instance *Instance
}

// Profiling reports whether a profile is open, or a snapshot has yet to end.
func (i *Instance) Profiling() (busy bool) {
	i.actor.Call(func() { busy = i.profiling || i.found.Snapshot.PID != 0 })
	return busy
}

// Has reports whether a process is one of its tree.
func (i *Instance) Has(pid int) bool {
	tree, _ := i.child.Tree() // Without a table, it has none.
	return slices.ContainsFunc(tree, func(p proc.Process) bool { return p.PID == pid })
}

// Profile opens a session with a process, or with its server for 0. It waits, and Close must follow.
func (i *Instance) Profile(ctx context.Context, pid int, heap bool) (*Profile, error) {
	tree, err := i.child.Tree()
	if err != nil {
		return nil, err
	}
	examined := examine(tree, i.child.Leases(), new(port.Survey))
	if pid == 0 {
		pid = examined.Subject(i.child.Root.PID)
	}
	p := &Profile{instance: i}
	n := slices.IndexFunc(tree, func(member proc.Process) bool { return member.PID == pid })
	if n < 0 {
		return nil, fmt.Errorf("pid %d has ended; `gpm logs` says why", pid)
	}
	preload, err := i.reach(ctx, tree[n], heap)
	if err != nil {
		return nil, err
	}
	for _, below := range examined.Below(pid) {
		if (proc.Process{PID: below.PID}).RunsNode() {
			p.Others = append(p.Others, below.PID)
		}
	}
	var taken bool
	if i.actor.Call(func() { taken, i.profiling = i.profiling, true }); taken {
		return nil, ErrProfiling
	} else if p.Session, err = profiler.Open(ctx, preload, pid); err != nil {
		i.actor.Call(func() { i.profiling = false })
		return nil, err
	}
	return p, nil
}

// Close stops the profiler.
func (p *Profile) Close() {
	p.Session.Close()
	p.instance.actor.Call(func() { p.instance.profiling = false })
}

// reach finds the preload of a process, and calls one that has had no reason to connect.
func (i *Instance) reach(ctx context.Context, p proc.Process, heap bool) (*channel.Conn, error) {
	conn, outdated := i.mainThread(p.PID)
	switch {
	case conn != nil:
		return conn, nil
	case !p.RunsNode():
		return nil, profiler.NotNode(p.Program(), p.PID, heap)
	case outdated:
		return nil, fmt.Errorf("pid %d runs an earlier release's preload; `gpm reload` changes that", p.PID)
	case !i.launch.Revision.Preloads() || i.launch.NoPreload:
		return nil, fmt.Errorf("pid %d runs without gpm's preload, as under Node's permission model or "+
			"a program that gpm does not know to start Node; use Node's --cpu-prof or --heapsnapshot-signal", p.PID)
	}
	ctx, cancel := context.WithTimeout(ctx, profiler.Patience)
	defer cancel()
	if conn = i.awaitMainThread(ctx, p.PID); conn == nil {
		return nil, fmt.Errorf("pid %d has not answered in %s: its event loop is blocked, or it has an earlier "+
			"release's preload or none; try again after `gpm reload`", p.PID, profiler.Patience)
	}
	return conn, nil
}

// mainThread also reports whether a preload has named no pid, as an earlier release's does.
func (i *Instance) mainThread(pid int) (conn *channel.Conn, outdated bool) {
	i.actor.Call(func() { conn, outdated = i.mainThreads[pid], i.mainThreads[0] != nil })
	return conn, outdated
}

// awaitMainThread returns nil if the process or ctx ends first.
func (i *Instance) awaitMainThread(ctx context.Context, pid int) *channel.Conn {
	for pause := 5 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 250*time.Millisecond) {
		// A process that has yet to load the preload ignores the signal, so it is sent again.
		if conn, _ := i.mainThread(pid); conn != nil || syscall.Kill(pid, syscall.SIGURG) != nil {
			return conn
		}
		time.Sleep(pause)
	}
	return nil
}

// Snapshot spares the instance its health and memory checks, and if aside its traffic, until the process
// has ended the snapshot, which may be after the return. settle must wait until its reports have been acted on.
func (p *Profile) Snapshot(ctx context.Context, aside bool, settle func(), write func([]byte) error) (err error) {
	i := p.instance
	i.setSnapshot(model.Snapshot{PID: p.PID, Aside: aside})
	if settle(); aside {
		leaving, cancel := context.WithTimeout(ctx, longestShed)
		i.group.needs.Balancer.AwaitUnused(leaving, i.key)
		cancel()
		err = p.Shed(ctx, longestShed)
	}
	if err != nil {
		i.setSnapshot(model.Snapshot{})
	} else if err = p.Session.Snapshot(ctx, write); err != nil {
		p.Session.Close()
		go i.awaitSnapshot(p.PID)
	} else {
		i.setSnapshot(model.Snapshot{})
		settle()
	}
	return err
}

// awaitSnapshot is for one that has lost its caller or its daemon. It is over when the event loop turns.
func (i *Instance) awaitSnapshot(pid int) {
	ctx, cancel := context.WithTimeout(context.Background(), profiler.LongestSnapshot)
	defer cancel()
	if i.Has(pid) {
		if conn := i.awaitMainThread(ctx, pid); conn != nil {
			channel.AwaitHeard(ctx, []*channel.Conn{conn})
		}
	}
	i.setSnapshot(model.Snapshot{})
}

func (i *Instance) setSnapshot(snapshot model.Snapshot) {
	i.actor.Call(func() {
		i.found.Snapshot, i.healthChecks.excused = snapshot, i.healthChecks.cancel != nil
		i.limitChecks.graceEnds = i.clock.Now.Add(memoryGrace)
		i.instruct(i.preloads...)
		i.publish()
	})
}
