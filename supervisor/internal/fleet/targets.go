package fleet

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout"
)

var errNoTarget = errors.New("no target was given; name an app, or all")

// These limits bound the time that matching one command's targets can take.
const mostTargets, longestTarget = 10_000, 4096

// match is an app that a command's targets name, with the instances that the targets name.
type match struct {
	app *app.App
	rollout.Target
}

// ids returns the ids of the matched instances, or nil if the whole app is matched.
func (m match) ids() []int {
	if m.Partial() {
		return m.IDs
	}
	return nil
}

// match resolves targets to apps, in the order in which the apps were added. No targets means all apps.
func (f *Fleet) match(targets []string) ([]match, error) { return f.matchSome(targets, slices.Clone) }

// matchSome is like match, but passes each target's apps through choose, which may leave some apps out.
func (f *Fleet) matchSome(targets []string, choose func([]*app.App) []*app.App) (matches []match, _ error) {
	tooLong := func(target string) bool { return len(target) > longestTarget }
	if len(targets) == 0 {
		targets = []string{"all"}
	}
	if len(targets) > mostTargets || slices.ContainsFunc(targets, tooLong) {
		const limit = "a command takes %d targets of up to %d bytes each; use a namespace, a pattern or all"
		return nil, &ipc.Error{Message: fmt.Sprintf(limit, mostTargets, longestTarget)}
	}
	apps := f.apps.all()
	whole := map[*app.App]bool{}
	ids := map[*app.App][]int{}
	for _, target := range targets {
		found, err := matchApps(apps, target)
		if err != nil {
			return nil, err
		}
		for _, a := range choose(found) {
			whole[a] = true
		}
		if len(found) > 0 || target == "all" {
			continue
		}
		id, err := strconv.Atoi(target)
		owner := slices.IndexFunc(apps, func(a *app.App) bool { return slices.Contains(a.View().IDs, id) })
		if err != nil || owner < 0 {
			return nil, unknown(target, apps)
		}
		a := apps[owner]
		if !slices.Contains(ids[a], id) {
			ids[a] = append(ids[a], id)
		}
	}
	for _, a := range apps {
		if whole[a] {
			matches = append(matches, match{app: a})
		} else if ids[a] != nil {
			matches = append(matches, match{a, rollout.Target{IDs: ids[a], All: len(ids[a]) == len(a.View().IDs)}})
		}
	}
	return matches, nil
}

// One resolves a target that must be one whole app.
func (f *Fleet) One(target string) (*app.App, error) {
	matches, err := f.match([]string{target})
	if err != nil {
		return nil, err
	}
	if len(matches) != 1 || matches[0].Partial() {
		return nil, &ipc.Error{Message: fmt.Sprintf("%q is not one whole app; give an app's name", target)}
	}
	return matches[0].app, nil
}

// matchApps tries each form of target in PM2's order, and returns the apps of the first form that matches any.
func matchApps(apps []*app.App, target string) ([]*app.App, error) {
	type form func(*revision.Revision) bool
	forms := []form{
		func(r *revision.Revision) bool { return target == "all" || r.Spec.Name == target },
		func(r *revision.Revision) bool { return r.Script == target || r.DeclaredPath() == target },
		func(r *revision.Revision) bool { return r.Spec.Namespace == target },
	}
	if len(target) > 2 && strings.HasPrefix(target, "/") && strings.HasSuffix(target, "/") {
		pattern, err := regexp.Compile(target[1 : len(target)-1])
		if err != nil {
			return nil, &ipc.Error{Message: fmt.Sprintf("%s is not a pattern: %v", target, err)}
		}
		forms = []form{func(r *revision.Revision) bool { return pattern.MatchString(r.Spec.Name) }}
	}
	for _, fits := range forms {
		found := slices.DeleteFunc(slices.Clone(apps), func(a *app.App) bool { return !fits(a.View().Revision) })
		if len(found) > 0 {
			return found, nil
		}
	}
	return nil, nil
}

func unknown(target string, apps []*app.App) *ipc.Error {
	refusal := &ipc.Error{Message: fmt.Sprintf("no app matches %q", target), Unknown: target}
	for _, a := range apps {
		refusal.Known = append(refusal.Known, a.Name)
	}
	return refusal
}

// Indexes resolves targets to app names.
// Each name maps to the indexes of the named instances, or to nil for the whole app.
func (f *Fleet) Indexes(targets []string) (map[string][]int, error) {
	matches, err := f.match(targets)
	indexes := map[string][]int{}
	for _, m := range matches {
		indexes[m.app.Name] = nil
		for _, id := range m.ids() {
			indexes[m.app.Name] = append(indexes[m.app.Name], slices.Index(m.app.View().IDs, id))
		}
	}
	return indexes, err
}
