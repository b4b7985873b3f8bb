package instance

import (
	"sync"
	"syscall"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/handlers"
	"gpm/supervisor/internal/process/launcher"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/process/stopsignal"
	"gpm/supervisor/internal/sockets/port"
)

// PlanForSurvivors plans the stop of a tree that a killed keeper has left.
func PlanForSurvivors(spec *ipc.Spec, tree []proc.Process, root int) []stopsignal.Step {
	return planForTree(spec, tree, root, nil, proc.Inspect)
}

// planForTree plans a stop in which the whole tree is asked to exit.
func planForTree(
	spec *ipc.Spec, tree []proc.Process, root int, leases []port.Lease, inspect handlers.Inspector,
) []stopsignal.Step {
	examined := examineWithArgs(tree, leases)
	if spec.KillSignal != 0 {
		return stopsignal.Given(examined, syscall.Signal(spec.KillSignal))
	}
	return stopsignal.Choose(examined, root, handlers.Of(tree, inspect))
}

// planForRoot chooses the signal for a stop without treekill.
func planForRoot(
	spec *ipc.Spec, tree []proc.Process, root int, leases []port.Lease, inspect handlers.Inspector,
) stopsignal.Step {
	if spec.KillSignal != 0 {
		return stopsignal.Step{PID: root, Signal: syscall.Signal(spec.KillSignal)}
	}
	handling := handlers.Of(tree, inspect)
	return stopsignal.ForRoot(examineWithArgs(tree, leases), root, handling)
}

// examineWithArgs also reads the arguments of a process on its own, as they may name a known server.
func examineWithArgs(tree []proc.Process, leases []port.Lease) launcher.Tree {
	examined := examine(tree, leases, new(port.Survey))
	if len(tree) == 1 {
		examined[0].Args = tree[0].Args()
	}
	return examined
}

// noteFirstSignal returns a function that logs the first signal of a stop whose choice is not obvious.
func noteFirstSignal(report func(model.Event)) func(stopsignal.Step) {
	var once sync.Once
	return func(step stopsignal.Step) {
		if step.Why != "" {
			once.Do(func() { report(events.ToLog("sent %s to pid %d: %s", ipc.Signal(step.Signal), step.PID, step.Why)) })
		}
	}
}
