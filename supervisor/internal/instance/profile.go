package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/node/profiler"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/sockets/port"
)

// longestShed bounds each wait for the clients of an instance that leaves the traffic for a snapshot.
const longestShed = 3 * time.Second

// ErrProfiling refuses a second profile.
var ErrProfiling = errors.New("another profile of it is being taken; try again when that has ended")

// treeWithLeases is what the profiles need of a child.
type treeWithLeases interface {
	Tree() ([]proc.Process, error)
	Leases() []port.Lease
}

// profiles opens one profile of an instance at a time. Its methods wait, and are not for the actor.
type profiles struct {
	*run
	child       treeWithLeases
	preloads    *preloads
	awaitUnused func(ctx context.Context, key string)
	// disturbed is called on the actor when a heap snapshot begins and when it ends.
	disturbed func()

	open atomic.Bool
}

// Profile is a profiler's session with one process of an instance.
type Profile struct {
	*profiler.Session
	// Others are the Node processes below the profiled process.
	Others []int

	owner *profiles
}

// Profiling reports whether a profile is open, or a heap snapshot has yet to end.
func (i *Instance) Profiling() (busy bool) {
	i.actor.Call(func() { busy = i.profiles.open.Load() || i.run.found.Snapshot.PID != 0 })
	return busy
}

// Has reports whether a process is in the instance's tree.
func (i *Instance) Has(pid int) bool { return i.profiles.has(pid) }

// Profile opens a session with a process, or with the instance's server for pid 0. It waits, and Close must follow.
func (i *Instance) Profile(ctx context.Context, pid int, heap bool) (*Profile, error) {
	return i.profiles.start(ctx, pid, heap)
}

func (s *profiles) has(pid int) bool {
	tree, _ := s.child.Tree() // Without a process table, the tree is empty.
	return slices.ContainsFunc(tree, func(p proc.Process) bool { return p.PID == pid })
}

func (s *profiles) start(ctx context.Context, pid int, heap bool) (*Profile, error) {
	tree, err := s.child.Tree()
	if err != nil {
		return nil, err
	}
	examined := examine(tree, s.child.Leases(), new(port.Survey))
	if pid == 0 {
		pid = examined.Subject(s.pid)
	}
	n := slices.IndexFunc(tree, func(member proc.Process) bool { return member.PID == pid })
	if n < 0 {
		return nil, fmt.Errorf("pid %d has ended; `gpm logs` says why", pid)
	}
	preload, err := s.reach(ctx, tree[n], heap)
	if err != nil {
		return nil, err
	}
	p := &Profile{owner: s}
	for _, below := range examined.Below(pid) {
		if (proc.Process{PID: below.PID}).RunsNode() {
			p.Others = append(p.Others, below.PID)
		}
	}
	if !s.open.CompareAndSwap(false, true) {
		return nil, ErrProfiling
	}
	if p.Session, err = profiler.Open(ctx, preload, pid); err != nil {
		s.open.Store(false)
		return nil, err
	}
	return p, nil
}

// Close stops the profiler.
func (p *Profile) Close() {
	p.Session.Close()
	p.owner.open.Store(false)
}

// reach returns the connection of a process's preload. A preload that has had no reason to connect is asked to.
func (s *profiles) reach(ctx context.Context, p proc.Process, heap bool) (*channel.Conn, error) {
	switch conn := s.preloads.mainThread(p.PID); {
	case conn != nil:
		return conn, nil
	case !p.RunsNode():
		return nil, profiler.NotNode(p.Program(), p.PID, heap)
	case !s.launch.Revision.Preloads() || s.launch.NoPreload:
		return nil, fmt.Errorf("pid %d runs without gpm's preload, as under Node's permission model or "+
			"a program that gpm does not know to start Node; use Node's --cpu-prof or --heapsnapshot-signal", p.PID)
	}
	ctx, cancel := context.WithTimeout(ctx, profiler.Patience)
	defer cancel()
	conn := s.awaitMainThread(ctx, p.PID)
	if conn == nil {
		return nil, fmt.Errorf("pid %d has not answered in %s: its event loop is blocked, or it lacks "+
			"this release's preload; try again after `gpm reload`", p.PID, profiler.Patience)
	}
	return conn, nil
}

// awaitMainThread returns nil if the process or ctx ends before the process's preload has connected.
func (s *profiles) awaitMainThread(ctx context.Context, pid int) *channel.Conn {
	for pause := 5 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 250*time.Millisecond) {
		if conn := s.preloads.mainThread(pid); conn != nil {
			return conn
		}
		// A process that has yet to load the preload ignores the signal, so the signal is sent again.
		if err := syscall.Kill(pid, syscall.SIGURG); err != nil {
			return nil
		}
		time.Sleep(pause)
	}
	return nil
}

// Snapshot takes a heap snapshot. The instance is spared its health and memory checks until the process has
// ended the snapshot, which may be after the return. If aside is set, it also gets no traffic for that time.
// settle must wait until the app has acted on the instance's reports.
func (p *Profile) Snapshot(ctx context.Context, aside bool, settle func(), write func([]byte) error) error {
	s := p.owner
	s.setSnapshot(model.Snapshot{PID: p.PID, Aside: aside})
	settle()
	if aside {
		leaving, cancel := context.WithTimeout(ctx, longestShed)
		s.awaitUnused(leaving, s.key)
		cancel()
		if err := p.Shed(ctx, longestShed); err != nil {
			s.setSnapshot(model.Snapshot{})
			return err
		}
	}
	if err := p.Session.Snapshot(ctx, write); err != nil {
		p.Session.Close()
		go s.awaitSnapshot(p.PID)
		return err
	}
	s.setSnapshot(model.Snapshot{})
	settle()
	return nil
}

// awaitSnapshot follows a snapshot that has lost its caller or its daemon. It is over when the event loop turns.
func (s *profiles) awaitSnapshot(pid int) {
	ctx, cancel := context.WithTimeout(context.Background(), profiler.LongestSnapshot)
	defer cancel()
	if s.has(pid) {
		if conn := s.awaitMainThread(ctx, pid); conn != nil {
			channel.AwaitHeard(ctx, []*channel.Conn{conn})
		}
	}
	s.setSnapshot(model.Snapshot{})
}

func (s *profiles) setSnapshot(snapshot model.Snapshot) {
	s.actor.Call(func() {
		s.found.Snapshot = snapshot
		s.disturbed()
		s.preloads.instructAll()
		s.publish()
	})
}
