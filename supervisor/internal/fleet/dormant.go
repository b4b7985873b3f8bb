package fleet

import (
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/rollout"
	"gpm/supervisor/secret"
)

// A dormant app is saved on disk, but no command has started or changed the app since the daemon began.
// Scripts that were written for PM2 expect an empty list after a kill, so most commands ignore dormant apps.

// isDormant reports whether an app is dormant, and has no command in its queue.
func isDormant(a *app.App) bool {
	saved, exists := a.Saved()
	return exists && saved.IsDormant && a.Idle()
}

// IsDormant reports whether the app with this name exists and is dormant.
func (f *Fleet) IsDormant(name string) bool {
	a := f.apps.named(name)
	return a != nil && isDormant(a)
}

// NonDormant describes the apps that are not dormant.
func (f *Fleet) NonDormant() []ipc.App {
	// Without targets, match cannot fail.
	all, _ := f.match(nil)
	return f.describe(slices.DeleteFunc(all, func(m match) bool { return isDormant(m.app) }), false)
}

// inUse reports whether a name belongs to an app that is not dormant, or to a rename that is under way.
func (f *Fleet) inUse(name string) bool {
	a := f.apps.named(name)
	return a != nil && !isDormant(a) || f.renaming.has(name)
}

// preferNonDormant leaves out the dormant apps, unless all the apps are dormant.
func preferNonDormant(apps []*app.App) []*app.App {
	if len(apps) < 2 {
		return apps
	}
	if rest := slices.DeleteFunc(slices.Clone(apps), isDormant); len(rest) > 0 {
		return rest
	}
	return apps
}

// mentionDormant reports each dormant app that the targets match, but that the command leaves alone.
func (f *Fleet) mentionDormant(targets []string, steps []*step, report func(ipc.Progress)) {
	if len(targets) == 0 {
		return
	}
	hasStep := map[*app.App]bool{}
	for _, s := range steps {
		hasStep[s.app], hasStep[s.replaces] = true, true
	}
	// The targets were checked when the steps were prepared.
	matches, _ := f.match(targets)
	for _, m := range matches {
		if !hasStep[m.app] && isDormant(m.app) {
			report(ipc.Progress{App: m.app.Name, Message: "left alone, as it is only saved; `gpm resurrect` starts it"})
		}
	}
}

// evict deletes a dormant app whose name another app is about to take.
// A dormant app has no process, so the deletion is quick.
func (f *Fleet) evict(a *app.App, report func(ipc.Progress)) error {
	if a == nil {
		return nil
	}
	deletion := []*step{stepFor(a, func(r *rollout.Runner) error { return r.Delete(rollout.Target{}) })}
	f.dispatching.Lock()
	// Another command may have started the app since the steps were prepared.
	mayDelete := isDormant(a) && !f.closing.Load()
	if mayDelete {
		f.dispatch(deletion, ipc.Delete, func(ipc.Progress) {})
	}
	f.dispatching.Unlock()
	if !mayDelete {
		return nil
	}
	if failures := awaitFailures(deletion); failures != nil {
		return failures[0]
	}
	secrets := secret.Set{}
	secrets.AddSpec(&deletion[0].next.Spec)
	script := secret.NewMasker(secrets).Mask(deletion[0].next.Script)
	message := "this replaces the saved app of that name, which ran " + script
	report(ipc.Progress{App: a.Name, Warning: true, Message: message})
	return nil
}
