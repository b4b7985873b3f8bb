package supervisor

import (
	"syscall"
	"time"

	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
)

// A process that outlasts SIGKILL for this long is stuck in the kernel.
const unkillableAfter = 5 * time.Second

// kill asks a process tree to exit, kills what is left at the deadline, and returns when all of it has gone.
// It runs in its own goroutine, and reads only what never changes.
func (a *app) kill(p *process, deadline time.Time, signalled bool) {
	spec := &p.revision.Spec
	reaped := p.reaped
	var killed, reported bool
	stop := stopper{send: func(pid int) { _ = syscall.Kill(pid, syscall.Signal(spec.KillSignal)) }} // It may have exited.
	for pause := time.Millisecond; ; pause = min(pause*3/2, 100*time.Millisecond) {
		tree, err := a.scanner.Tree(p.root)
		overdue := time.Since(deadline)
		switch {
		case err != nil:
			a.complain(err)
		case len(tree) == 0:
			<-p.reaped
			a.postAbout(p.key, a.forget)
			return
		case !signalled:
			signalled = true
			a.askToExit(p, tree, &stop)
		case overdue < 0:
			stop.follow(tree)
		default:
			if !killed {
				killed = true
				a.call(func() { a.noteKill(p, tree[0]) })
			}
			for _, member := range tree {
				_ = syscall.Kill(member.PID, syscall.SIGKILL) // Whatever stays is in the next scan.
			}
			if overdue > unkillableAfter && !reported {
				reported = true
				a.postAbout(p.key, func(p *process) { a.noteUnkillable(p, tree[0]) })
			}
		}
		select {
		case <-reaped:
			reaped, pause = nil, time.Millisecond
		case <-time.After(pause):
		}
	}
}

func (a *app) askToExit(p *process, tree []proc.Process, stop *stopper) {
	switch spec := &p.revision.Spec; {
	case spec.ShutdownWithMessage && p.member.Post([]byte(`"shutdown"`+"\n")) == nil: // One that cannot hear it gets the signal.
	case spec.Treekill:
		stop.begin(examine(tree, a.ports.LeasesOf(p.key), new(port.Survey)))
	default:
		_ = a.keeper.Signal(p.key, syscall.Signal(spec.KillSignal)) // It may have exited.
	}
}

func (a *app) noteKill(p *process, survivor proc.Process) {
	spec := &p.revision.Spec
	if p.Exit == nil {
		p.Cause += ", and killed after kill_timeout"
	}
	asked := spec.KillSignal.String()
	if spec.ShutdownWithMessage {
		asked = "it was asked to exit"
	}
	a.warn(p, "killed %s (pid %d) with SIGKILL: it was still there %s after %s; raise kill_timeout if it needs longer",
		survivor.Name, survivor.PID, spec.KillTimeout, asked)
}

func (a *app) noteUnkillable(p *process, survivor proc.Process) {
	p.unkillable = survivor.PID
	a.note(p, "%s (pid %d) outlasts SIGKILL: it belongs to another user, or waits in the kernel", survivor.Name, survivor.PID)
}
