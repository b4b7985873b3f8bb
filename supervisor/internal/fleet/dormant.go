package fleet

import (
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/secret"
)

// Scripts written for PM2 expect an empty list after a kill, so an app that is only saved stays out of their way.

// isDormant reports whether no command has dealt with a saved app, and none is about to.
func isDormant(a *app.App) bool {
	saved, exists := a.Saved()
	return exists && saved.IsDormant && a.Idle()
}

// IsDormant reports whether an app has the name that is only saved.
func (f *Fleet) IsDormant(name string) bool {
	a := f.apps.named(name)
	return a != nil && isDormant(a)
}

// Awake describes the apps that are more than saved.
func (f *Fleet) Awake() []ipc.App {
	all, _ := f.match(nil) // With no target, nothing is refused.
	return f.describe(slices.DeleteFunc(all, func(m match) bool { return isDormant(m.app) }), false)
}

// inUse reports whether an app has the name that is more than saved.
func (f *Fleet) inUse(name string) bool {
	a := f.apps.named(name)
	return a != nil && !isDormant(a) || f.renaming.has(name)
}

// awake leaves out the dormant apps, unless all are.
func awake(apps []*app.App) []*app.App {
	if len(apps) < 2 {
		return apps
	} else if rest := slices.DeleteFunc(slices.Clone(apps), isDormant); len(rest) > 0 {
		return rest
	}
	return apps
}

// mentionDormant names the apps that a command's targets have passed over.
func (f *Fleet) mentionDormant(targets []string, steps []*step, report func(ipc.Progress)) {
	if len(targets) == 0 {
		return
	}
	hasStep := map[*app.App]bool{}
	for _, s := range steps {
		hasStep[s.app], hasStep[s.replaces] = true, true
	}
	matches, _ := f.match(targets) // They have been admitted.
	for _, m := range matches {
		if !hasStep[m.app] && isDormant(m.app) {
			report(ipc.Progress{App: m.app.Name, Message: "left alone, as it is only saved; `gpm resurrect` starts it"})
		}
	}
}

// evict deletes a dormant app whose name another is to take. It has no process, so that takes only a moment.
func (f *Fleet) evict(a *app.App, report func(ipc.Progress)) error {
	if a == nil {
		return nil
	}
	deletion := []*step{stepFor(a, func(r *rollout.Runner) error { return r.Delete(rollout.Target{}) })}
	f.dispatching.Lock()
	isStillDormant := isDormant(a) // Another command may have dealt with the app since the plan was made.
	if isStillDormant {
		f.dispatch(deletion, ipc.Delete, func(ipc.Progress) {})
	}
	f.dispatching.Unlock()
	if !isStillDormant {
		return nil
	}
	if failures := awaitFailures(deletion); failures != nil {
		return failures[0]
	}
	script := secret.Set{}
	script.AddSpec(&deletion[0].next.Spec)
	message := "this replaces the saved app of that name, which ran " + secret.NewMasker(script).Mask(deletion[0].next.Script)
	report(ipc.Progress{App: a.Name, Warning: true, Message: message})
	return nil
}
