package app

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/hook"
	"gpm/supervisor/internal/instance"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/revision/release"
	"gpm/supervisor/internal/revision/resolve"
	"gpm/supervisor/internal/rollout/task"
)

// host is the [rollout.Host] of one task. Its methods are called on the app's goroutine.
type host struct {
	app      *App
	task     *task.Task
	throttle Throttle
	release  func() // gives up the task's place in the throttle; nil if it has had no place
}

// aside suspends the task for work that blocks. The work begins once the state is stored.
// It runs on a goroutine of its own, and must not touch the state.
func (h *host) aside(work func(context.Context) error) error {
	return h.task.Aside(func(done func(error)) func() {
		ctx, cancel := context.WithCancel(context.Background())
		h.app.steps = append(h.app.steps, func() {
			go func() {
				err := work(ctx)
				h.app.actor.Post(func() { done(err) })
			}()
		})
		return cancel
	})
}

// briefly is aside for work that is over in a moment, so that AwaitUnderway waits for the work.
func (h *host) briefly(work func(context.Context) error) error {
	h.app.reading++
	defer func() { h.app.reading-- }()
	return h.aside(work)
}

func (h *host) Read(work func() error) error {
	return h.briefly(func(context.Context) error { return work() })
}

func (h *host) ReadCode(r *revision.Revision) (code ipc.Code, _ error) {
	err := h.Read(func() error {
		code = release.Read(r.Layout)
		return nil
	})
	return code, err
}

func (h *host) Save() error { return h.Read(func() error { return wait(h.app.committer.disk.Sync) }) }

func (h *host) Unsave() error {
	return h.Read(func() error { return wait(h.app.committer.disk.Remove) })
}

func (h *host) AwaitSteering() error { return h.Read(h.app.ports.SteeringFailure) }

func (h *host) ClosePorts() error {
	return h.briefly(func(ctx context.Context) error {
		h.app.balancer.CloseUnused(ctx)
		return nil
	})
}

func (h *host) OpenPorts(r *revision.Revision) error {
	return h.aside(func(ctx context.Context) error {
		if err := resolve.CheckFiles(r); err != nil {
			return err
		}
		return h.app.balancer.Open(ctx, r)
	})
}

// spawned returns the instances of the processes that have been spawned, and have not gone.
func (h *host) spawned(processes model.Processes) (instances []*instance.Instance) {
	for _, p := range processes {
		if p.Root.PID != 0 && !p.Gone() {
			instances = append(instances, h.app.instances[p])
		}
	}
	return instances
}

func (h *host) Inspect(processes model.Processes) error {
	instances := h.spawned(processes)
	if len(instances) == 0 {
		return nil
	}
	return h.Read(func() error {
		var all sync.WaitGroup
		for _, i := range instances {
			all.Go(i.Inspect)
		}
		all.Wait()
		return nil
	})
}

func (h *host) HasJob(p *model.Process) bool {
	return p.Root.PID != 0 && h.app.instances[p].Member().Busy()
}

func (h *host) IsDependency() bool { return h.app.neighbours.DependsOn(h.app.Name) }

func (h *host) Watch(r *revision.Revision) error {
	if files := h.app.watcher.files; files != nil && !h.task.Background {
		files.Reset() // The operator's reload is about to read the files that have changed.
	}
	return h.awaitWatch(r)
}

func (h *host) awaitWatch(r *revision.Revision) error {
	h.app.watcher.follow(r)
	if h.app.watcher.files == nil {
		return nil
	}
	ready := h.app.watcher.files.Ready()
	return h.aside(func(ctx context.Context) error {
		select {
		case <-ready:
		case <-ctx.Done():
		}
		return nil
	})
}

func (h *host) Build(unbuilt *revision.Revision) (built *revision.Revision, _ error) {
	if err := h.enterThrottle(); err != nil {
		return nil, err
	}
	files, began := h.app.watcher.files, time.Now()
	h.app.state.Tell(events.ToBoth("building: %s", unbuilt.Spec.Build))
	var output []string
	err := h.aside(func(ctx context.Context) (err error) {
		build := func() {
			output, err = hook.Hook{Revision: unbuilt, Line: unbuilt.Spec.Build}.Run(ctx, h.app.spawner)
		}
		if files != nil {
			files.Building(build)
		} else {
			build()
		}
		return err
	})
	h.leaveThrottle()
	if err != nil {
		for _, line := range output {
			h.app.state.Tell(events.ToLog("build: %s", line))
		}
		return nil, &ipc.Error{App: h.app.Name, Message: "the build failed: " + err.Error(), Output: output}
	}
	err = h.Read(func() (err error) {
		if built, err = resolve.Again(unbuilt); err == nil && built.Unbuilt != "" {
			err = errors.New(built.Unbuilt)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("after the build, %w", err)
	}
	h.app.state.Tell(events.ToBoth("built in %s", time.Since(began).Round(time.Millisecond)))
	return built, h.awaitWatch(built)
}
