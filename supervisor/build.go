package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gpm/ipc"
)

// takeCharge notes that an operator wants the whole app to run, with its files as they are now.
func (a *app) takeCharge() {
	a.Begun = true
	for _, s := range a.Slots {
		s.Halted, s.Dormant = false, nil
	}
	if a.Unread = ""; a.watching.Watcher != nil {
		a.watching.Reset()
	}
}

// prepare readies all that comes before a revision's first process: the watch on its files, and its build.
func (r *rollout) prepare(builds bool) error {
	err := r.awaitWatch(r.next)
	if err == nil && builds && r.next.Spec.Build != "" {
		err = r.build()
	}
	if err == nil {
		return nil
	}
	if !r.wanted() && r.NextRun.IsZero() && r.cancelled == nil {
		if !r.Proven { // Nothing better is known, so the next save builds this one.
			r.settle()
		}
		for _, s := range unhalted(r.Slots) {
			s.Errored = true
		}
	}
	return r.abandon(err)
}

func (r *rollout) build() error {
	if err := r.takeTurn(0); err != nil {
		return err
	}
	unbuilt, watcher, began := r.next, r.watching.Watcher, time.Now()
	r.announce("building: %s", unbuilt.Spec.Build)
	var output []string
	err := r.aside(func(ctx context.Context) (err error) {
		build := func() { output, err = r.runErrand(ctx, unbuilt, unbuilt.Spec.Build, nil, nil) }
		if watcher != nil {
			watcher.Building(build)
		} else {
			build()
		}
		return err
	})
	if r.endTurn != nil {
		r.endTurn()
	}
	if err != nil {
		for _, line := range output {
			r.noteOfApp("build: %s", line)
		}
		return &ipc.Error{App: r.name, Message: "the build failed: " + err.Error(), Output: output}
	}
	built, err := unbuilt.Again()
	if err == nil && built.Unbuilt != "" {
		err = errors.New(built.Unbuilt)
	}
	if err != nil {
		return fmt.Errorf("after the build, %w", err)
	}
	built.Number = unbuilt.Number
	r.next, r.Revisions[built.Number] = built, built
	r.Changed = r.now
	r.announce("built in %s", time.Since(began).Round(time.Millisecond))
	return r.awaitWatch(built)
}
