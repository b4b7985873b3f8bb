package supervisor

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/watch"
)

// watching is the watch on the files of one revision.
type watching struct {
	*watch.Watcher // nil if there is none
	revision       *revision.Revision
	slots          int
}

// watchFiles reloads for files that have changed. While a task runs, they gather for one more reload.
func (a *app) watchFiles() {
	if len(a.tasks) > 0 || a.deleted {
		return
	}
	w := &a.watching
	if len(a.current().Spec.Watch) == 0 || !a.Begun || a.halted() {
		a.watch(nil)
		return
	}
	a.watch(a.current())
	switch paths := w.Take(); {
	case len(paths) > 1:
		a.Unread = fmt.Sprintf("%s and %d more changed", paths[0], len(paths)-1)
	case len(paths) == 1:
		a.Unread = paths[0] + " changed"
	case a.Unread == "":
		return
	}
	d := &deployment{verb: ipc.Reload, command: &ipc.Command{}, changed: a.Unread}
	a.enqueue(&task{unasked: true, progress: func(ipc.Progress) {}, done: func(error) {}, body: func(t *task) error {
		t.announce("%s", d.changed)
		latest := t.Latest
		err := d.run(t)
		if err != nil && t.Latest == latest { // No rollout has said so.
			t.record(nil, ipc.Event{Type: ipc.EventDeployFailed, Message: "cannot reload: " + err.Error()})
		}
		if t.cancelled == nil {
			a.Unread = ""
		}
		if w.Watcher != nil {
			w.Reloaded()
		}
		return err
	}})
}

// watch follows a revision's files, or none. A watcher stays for as long as its rules do, as it knows what builds and the app write.
func (a *app) watch(r *revision.Revision) {
	w := &a.watching
	if r == w.revision && len(a.Slots) == w.slots {
		return
	}
	w.revision, w.slots = r, len(a.Slots)
	var rules watch.Rules
	if r != nil {
		rules = r.WatchRules()
		rules.Own = a.ownFiles(r)
	}
	if w.Watcher != nil {
		held := w.Rules()
		if held.Script = rules.Script; reflect.DeepEqual(held, rules) {
			return
		}
		w.Stop()
	}
	if w.Watcher = nil; len(rules.Paths) == 0 {
		a.Unread = ""
		return
	}
	w.Watcher = watch.Start(rules, watch.Listener{
		Wake: func() { a.events.Post(func() {}) },
		Warn: func(message string) { a.events.Post(func() { a.warnOfApp(message) }) },
	})
}

// awaitWatch returns once no change to the revision's files can be missed.
func (t *task) awaitWatch(r *revision.Revision) error {
	if t.watch(r); t.watching.Watcher == nil {
		return nil
	}
	ready := t.watching.Ready()
	return t.aside(func(ctx context.Context) error {
		select {
		case <-ready:
		case <-ctx.Done():
		}
		return nil
	})
}

// ownFiles lists the beginnings of the paths that gpm writes for the app.
func (a *app) ownFiles(r *revision.Revision) []string {
	own := []string{a.home + "/"}
	for _, s := range a.Slots {
		for _, file := range a.outputOf(r, s.ID, s.Index).Copies {
			own = append(own, file.Path)
		}
		if path := pidFile(r, s.ID); path != "" {
			own = append(own, path)
		}
	}
	slices.Sort(own)
	return slices.Compact(own)
}
