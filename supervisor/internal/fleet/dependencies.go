package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/revision/resolve"
	"gpm/supervisor/internal/rollout"
)

// A job waits only for those of its own command, and every app takes commands in the same order,
// so none waits for ever.

type direction bool

const dependenciesFirst, dependentsFirst direction = true, false

// order has the jobs wait for each other as depends_on says.
// It leaves out each wait that would close a cycle, and returns the names along one of them.
func order(jobs []*job, first direction) (cycle []string) {
	byName, waits := map[string]*job{}, map[*job][]*job{}
	for _, j := range jobs {
		byName[j.name()] = j
	}
	for _, j := range jobs {
		for _, name := range j.next.Spec.DependsOn {
			if dependency := byName[name]; dependency != nil && first == dependenciesFirst {
				waits[j] = append(waits[j], dependency)
			} else if dependency != nil {
				waits[dependency] = append(waits[dependency], j)
			}
		}
	}
	var path []string
	var visit func(*job)
	open, seen := map[*job]bool{}, map[*job]bool{}
	visit = func(j *job) {
		if seen[j] {
			return
		}
		open[j], seen[j], path = true, true, append(path, j.name())
		for _, earlier := range waits[j] {
			if visit(earlier); open[earlier] {
				cycle = append(slices.Clone(path[slices.Index(path, earlier.name()):]), earlier.name())
			} else if j.app != nil || j.next.Spec.Autostart { // Otherwise it is only added.
				j.after, earlier.before = append(j.after, earlier), append(earlier.before, j)
			}
		}
		open[j], path = false, path[:len(path)-1]
	}
	for _, j := range jobs {
		visit(j)
	}
	return cycle
}

// withDependencies adds a job for each dependency that has none, and has each deploy wait until its own are ready.
// imply makes that job.
func (f *Fleet) withDependencies(jobs []*job, imply func(*app.App) *job) ([]*job, error) {
	refusal := func(name, format string, arg any) error {
		return &ipc.Error{App: name, Key: "depends_on", Message: "depends_on: " + fmt.Sprintf(format, arg)}
	}
	hasJob := map[string]bool{}
	for _, j := range jobs {
		hasJob[j.name()] = true
	}
	for i := 0; i < len(jobs); i++ {
		for _, name := range jobs[i].next.Spec.DependsOn {
			if a := f.apps.named(name); !hasJob[name] && a == nil {
				const missing = "there is no app %q; start it too, or take it out of the list"
				return nil, refusal(jobs[i].name(), missing, name)
			} else if !hasJob[name] {
				jobs, hasJob[name] = append(jobs, imply(a)), true
			}
		}
	}
	if cycle := order(jobs, dependenciesFirst); cycle != nil {
		return nil, refusal(cycle[0], "%s is a cycle; take one of them out", strings.Join(cycle, " → "))
	}
	for _, j := range jobs {
		deploy := j.script
		j.script = func(r *rollout.Runner) error {
			if failed, err := j.awaitEarlier(r); err != nil {
				return err
			} else if failed != nil {
				return r.HoldBack(failed)
			} else if err := deploy(r); err != nil || len(j.before) == 0 {
				return err
			}
			return r.SatisfyDependents()
		}
	}
	return jobs, nil
}

// implied is the job of a dependency that only has to be ready.
func implied(a *app.App) *job {
	j := jobFor(a, func(*rollout.Runner) error { return nil })
	j.implied = true
	return j
}

// imply also deals with a one-off job whose link leads to a release that it has not run in, such as a migration.
func (d deployment) imply(a *app.App) *job {
	v, j := a.View(), implied(a)
	if !v.Succeeded || d.command.KeepRelease || d.verb == ipc.Start && !d.changes() {
		return j
	}
	own := deployment{verb: ipc.Reload, command: &ipc.Command{Redeploy: d.command.Redeploy}, apps: d.apps}
	if d.verb != ipc.Reload {
		own.verb = ipc.Restart
	}
	switch {
	case !own.hasNewRelease(a):
	case d.command.WithDeps || v.Deploys.Last().Outcome == ipc.Failed: // No app goes on to a release whose job has failed.
		return own.job(match{app: a}, v.Revision)
	default:
		release := cmp.Or(resolve.LinkLeadsElsewhere(v.Revision), "the new code in "+v.Revision.Folder())
		j.script = func(r *rollout.Runner) error { return r.MentionNotRun(release) }
	}
	return j
}

// stopInOrder has each job wait for those of the apps that depend on its own.
func stopInOrder(jobs []*job) {
	order(jobs, dependentsFirst) // Failed reloads can leave a cycle.
	for _, j := range jobs {
		stop := j.script
		j.script = func(r *rollout.Runner) error {
			_, _ = j.awaitEarlier(r) // Nothing cancels a stop, or holds it back.
			return stop(r)
		}
	}
}

// resurrections has a job for every app.
func (f *Fleet) resurrections() (jobs []*job) {
	for _, a := range f.apps.all() {
		jobs = append(jobs, jobFor(a, nil))
	}
	order(jobs, dependenciesFirst)
	for _, j := range jobs {
		j.optional = true
		owedTo := slices.ContainsFunc(j.before, func(later *job) bool { return later.app.View().FirstStartDue })
		j.script = func(r *rollout.Runner) error {
			switch err := r.Resurrect(func() (*ipc.Error, error) { return j.awaitEarlier(r) }); {
			case err != nil || len(j.before) == 0:
				return err
			case owedTo:
				return r.SatisfyDependents()
			}
			return r.AwaitOneOff()
		}
	}
	return jobs
}
