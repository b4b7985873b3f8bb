package instance

import (
	"context"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/kill"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/traffic"
)

// Drain reports when the process has no client and no job left, or at the deadline.
func (i *Instance) Drain(by time.Time) {
	i.spareCallers()
	i.actor.Post(func() {
		i.retire()
		ctx, cancel := context.WithDeadline(context.Background(), by)
		i.cancelDrain = cancel
		leaver := traffic.Leaver{Child: i.child, Index: i.launch.Index, BindsItself: mayBindItself(&i.launch, &i.found)}
		leaver.Tell = func() (told []*channel.Conn) {
			i.actor.Call(func() {
				i.drainBy, told = by, slices.Clone(i.preloads)
				i.instruct(told...)
			})
			i.member.AwaitIdle(ctx)
			return told
		}
		go func() {
			defer cancel()
			i.report(model.Drained{By: by, Open: i.group.needs.Balancer.Drain(ctx, leaver)})
		}()
	})
}

// Stop asks the tree to exit, unless an earlier daemon has, kills what is left at the deadline, and reports its end.
func (i *Instance) Stop(spec *ipc.Spec, by time.Time, asked bool) {
	i.spareCallers()
	i.actor.Post(func() {
		if i.retire(); i.child != nil {
			go i.end(spec, by, asked)
		}
	})
}

func (i *Instance) retire() {
	i.retired = true
	for _, cancel := range []context.CancelFunc{i.cancelDrain, i.healthChecks.cancel, i.acceptChecks.cancel} {
		if cancel != nil {
			cancel()
		}
	}
}

func (i *Instance) exited() {
	i.retire()
	exit, output := i.child.Exit, i.child.Output.Flush()
	i.summarize()
	i.readClues(output, &exit)
	i.found.DiedOfCheck = exit.Code != 0 && exit.Signal == 0 && i.acceptChecks.justBefore(exit.Time)
	i.report(model.Exited{Findings: i.found, Exit: exit, Output: output, Before: i.vitals()})
}

func (i *Instance) vitals() *ipc.Vitals {
	v := ipc.Vitals{Memory: i.child.Peak}
	if counted, loop := i.group.needs.Requests.Describe(i.launch.Serial); counted != nil && counted.Total > 0 {
		v.Requests, v.EventLoop = counted, loop
	}
	if v == (ipc.Vitals{}) {
		return nil
	}
	return &v
}

// end has a goroutine of its own.
func (i *Instance) end(spec *ipc.Spec, by time.Time, asked bool) {
	ties := i.child.Ties()
	relay := kill.Relay{Sending: i.noteSignal()}
	ladder := kill.Ladder{
		Find: i.child.Remains, Follow: relay.Follow, Deadline: by, Exited: i.child.Exited,
		Killing: func(survivor proc.Process) {
			i.report(model.Killed{Survivor: model.Survivor{PID: survivor.PID, Name: survivor.Name}})
			i.child.KillCgroup()
		},
		Stuck: func(survivor proc.Process) {
			i.report(model.Stuck{Survivor: model.Survivor{PID: survivor.PID, Name: survivor.Name}})
		},
	}
	ladder.Ask = func(tree []proc.Process) {
		switch {
		case asked:
		// One that cannot hear the message gets the signal.
		case spec.ShutdownWithMessage && i.member.Post([]byte(`"shutdown"`+"\n")) == nil:
		case spec.Treekill:
			relay.Begin(i.planSignals(spec, tree), tree)
		default:
			step := i.rootSignal(spec, tree)
			relay.Sending(step)
			_ = i.child.Signal(step.Signal) // It may have exited.
		}
	}
	ladder.Run()
	<-i.child.Exited
	i.leaveScripts(ties)
	i.actor.Post(func() {
		i.child.Release()
		i.member.Leave()
		i.group.needs.Requests.Leave(i.launch.Serial)
		i.release()
		i.report(model.Gone{})
	})
}
