package fleet

import (
	"cmp"
	"fmt"
	"strings"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/fleet/sequence"
	"gpm/supervisor/internal/revision/resolve"
	"gpm/supervisor/internal/rollout"
)

// withDependencies adds a step for each dependency that has none, and has each deploy wait until its own are ready.
// imply makes that step.
func (f *Fleet) withDependencies(steps []*step, imply func(*app.App) *step) ([]*step, error) {
	refusal := func(name, format string, arg any) error {
		return &ipc.Error{App: name, Key: "depends_on", Message: "depends_on: " + fmt.Sprintf(format, arg)}
	}
	hasStep := map[string]bool{}
	for _, s := range steps {
		hasStep[s.Name] = true
	}
	for i := 0; i < len(steps); i++ {
		for _, name := range steps[i].next.Spec.DependsOn {
			if a := f.apps.named(name); !hasStep[name] && a == nil {
				const missing = "there is no app %q; start it too, or take it out of the list"
				return nil, refusal(steps[i].Name, missing, name)
			} else if !hasStep[name] {
				steps, hasStep[name] = append(steps, imply(a)), true
			}
		}
	}
	parts, _ := inSequence(steps)
	if cycle := sequence.Deploys(parts); cycle != nil {
		return nil, refusal(cycle[0], "%s is a cycle; take one of them out", strings.Join(cycle, " → "))
	}
	return steps, nil
}

// implied is the step of a dependency that only has to be ready.
func implied(a *app.App) *step {
	s := stepFor(a, func(*rollout.Runner) error { return nil })
	s.Role = sequence.Dependency
	return s
}

// imply also deals with a one-off job whose link leads to a release that it has not run in, such as a migration.
func (d deployment) imply(a *app.App) *step {
	v, s := a.View(), implied(a)
	if !v.Succeeded || d.command.KeepRelease || d.verb == ipc.Start && !d.changes() {
		return s
	}
	own := deployment{verb: ipc.Reload, command: &ipc.Command{Redeploy: d.command.Redeploy}, apps: d.apps}
	if d.verb != ipc.Reload {
		own.verb = ipc.Restart
	}
	switch {
	case !own.hasNewRelease(a):
	case d.command.WithDeps || v.Deploys.Last().Outcome == ipc.Failed: // No app goes on to a release whose step has failed.
		return own.step(match{app: a}, v.Revision)
	default:
		release := cmp.Or(resolve.LinkLeadsElsewhere(v.Revision), "the new code in "+v.Revision.Folder())
		s.Script = func(r *rollout.Runner) error { return r.MentionNotRun(release) }
	}
	return s
}

// stopInOrder has each step wait for the steps of the apps that depend on its own.
func stopInOrder(steps []*step) {
	parts, _ := inSequence(steps)
	sequence.Stops(parts)
}

// makeAtomic has the steps that deploy succeed or fail together.
func makeAtomic(steps []*step) {
	parts, stepOf := inSequence(steps)
	for _, s := range steps {
		s.mergeKey = nil
	}
	sequence.Atomic(parts, func(part *sequence.Step) bool { return stepOf[part].app == nil })
}

// resurrections has a step for every app.
func (f *Fleet) resurrections() (steps []*step) {
	for _, a := range f.apps.all() {
		steps = append(steps, stepFor(a, nil))
	}
	parts, stepOf := inSequence(steps)
	sequence.Resurrections(parts, func(part *sequence.Step) bool { return stepOf[part].app.View().FirstStartDue })
	return steps
}
