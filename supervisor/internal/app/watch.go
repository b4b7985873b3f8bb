package app

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/revision/resolve"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/internal/rollout/task"
	"gpm/supervisor/internal/watch"
)

// watcher keeps a watch on the files of one revision.
type watcher struct {
	home      string
	writesFor func(path string) (file string, apps []string)
	wake      func()
	tell      func(events.Notice)

	files    *watch.Watcher // nil if there is none
	revision *revision.Revision
}

// tend takes in the changed files, and reports whether a reload is due.
// It is called only while no command runs, so that all changes during a command lead to one more reload.
func (w *watcher) tend(state *model.App) bool {
	if !state.Watched() {
		w.follow(nil)
		state.SetUnread("")
		return false
	}
	w.follow(state.Revision())
	if paths := w.files.Take(); len(paths) > 1 {
		state.SetUnread(fmt.Sprintf("%s and %d more changed", paths[0], len(paths)-1))
	} else if len(paths) == 1 {
		state.SetUnread(paths[0] + " changed")
	}
	return state.Unread != ""
}

func (a *App) refresh() {
	t := &task.Task{Background: true}
	a.scheduler.Submit(t, &machine{app: a, task: t}, func(r *rollout.Runner) error {
		err := r.Refresh()
		if files := a.watcher.files; files != nil {
			files.Reloaded()
		}
		return err
	})
	a.scheduler.Step()
}

// AwaitWatch returns once no change to the app's files can be missed, or at the time given.
func (a *App) AwaitWatch(by time.Time) {
	if len(a.View().Revision.Spec.Watch) == 0 {
		return
	}
	var files *watch.Watcher
	a.actor.Call(func() { files = a.watcher.files })
	if files != nil {
		select {
		case <-files.Ready():
		case <-time.After(time.Until(by)):
		}
	}
}

// follow watches a revision's files, or none.
// A watch stays for as long as its rules do, as the watch has learnt which files the builds and the app write.
func (w *watcher) follow(r *revision.Revision) {
	if r == w.revision {
		return
	}
	w.revision = r
	var rules watch.Rules
	if r != nil {
		rules = resolve.WatchRules(r)
		rules.Home = w.home
	}
	if w.files != nil {
		held := w.files.Rules()
		held.Script = rules.Script
		if reflect.DeepEqual(held, rules) {
			return
		}
		w.files.Stop()
	}
	w.files = nil
	if len(rules.Paths) > 0 {
		w.files = watch.Start(rules, w.listener(r.Spec.Name))
	}
}

// listener has a watch ignore the files of every app, as apps that share a folder would reload each other.
// Another app's file counts as an input if the watch names the file, or if its name ends in neither .log nor .pid.
func (w *watcher) listener(app string) watch.Listener {
	return watch.Listener{
		Wake: w.wake,
		Warn: func(message string) { w.tell(events.Warning("%s", message)) },
		Writes: func(path string, named bool) bool {
			file, apps := w.writesFor(path)
			return slices.Contains(apps, app) || !named && slices.Contains([]string{".log", ".pid"}, filepath.Ext(file))
		},
	}
}
