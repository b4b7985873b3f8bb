package supervisor

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpm/ipc"
)

var errNoTarget = errors.New("no target was given; name an app, or all")

// These bound the time for which one command keeps all others waiting.
const mostTargets, longestTarget = 10_000, 4096

// match is an app that targets name, and which of its instances.
type match struct {
	app *app
	ids []int // nil for all
}

// match resolves targets to apps, in the order in which those were added. No targets are all apps.
func (s *Supervisor) match(targets []string) ([]match, error) {
	apps := s.all()
	if len(targets) == 0 {
		targets = []string{"all"}
	} else if len(targets) > mostTargets || slices.ContainsFunc(targets, func(target string) bool { return len(target) > longestTarget }) {
		return nil, &ipc.Error{Message: fmt.Sprintf("a command takes %d targets of up to %d bytes each; use a namespace, a pattern or all", mostTargets, longestTarget)}
	}
	whole, ids := map[*app]bool{}, map[*app][]int{}
	for _, target := range targets {
		found, err := matchApps(apps, target)
		if err != nil {
			return nil, err
		}
		for _, a := range found {
			whole[a] = true
		}
		if len(found) > 0 || target == "all" {
			continue
		}
		id, err := strconv.Atoi(target)
		owner := slices.IndexFunc(apps, func(a *app) bool { return slices.Contains(a.view.Load().ids, id) })
		if err != nil || owner < 0 {
			return nil, unknown(target, apps)
		}
		if a := apps[owner]; !slices.Contains(ids[a], id) {
			ids[a] = append(ids[a], id)
			whole[a] = whole[a] || len(ids[a]) == len(a.view.Load().ids)
		}
	}

	var matches []match
	for _, a := range apps {
		if whole[a] {
			matches = append(matches, match{app: a})
		} else if ids[a] != nil {
			matches = append(matches, match{a, ids[a]})
		}
	}
	return matches, nil
}

// one resolves a target that must be one whole app.
func (s *Supervisor) one(target string) (*app, error) {
	matches, err := s.match([]string{target})
	if err != nil {
		return nil, err
	} else if len(matches) != 1 || matches[0].ids != nil {
		return nil, &ipc.Error{Message: fmt.Sprintf("%q is not one whole app; give an app's name", target)}
	}
	return matches[0].app, nil
}

// matchApps tries PM2's forms in its order, and takes the first that finds anything.
func matchApps(apps []*app, target string) ([]*app, error) {
	forms := []func(*view) bool{
		func(v *view) bool { return target == "all" || v.revision.Spec.Name == target },
		func(v *view) bool { return v.revision.Script == target || v.revision.DeclaredPath() == target },
		func(v *view) bool { return v.revision.Spec.Namespace == target },
	}
	if len(target) > 2 && strings.HasPrefix(target, "/") && strings.HasSuffix(target, "/") {
		pattern, err := regexp.Compile(target[1 : len(target)-1])
		if err != nil {
			return nil, &ipc.Error{Message: fmt.Sprintf("%s is not a pattern: %v", target, err)}
		}
		forms = []func(*view) bool{func(v *view) bool { return pattern.MatchString(v.revision.Spec.Name) }}
	}
	for _, fits := range forms {
		if found := slices.DeleteFunc(slices.Clone(apps), func(a *app) bool { return !fits(a.view.Load()) }); len(found) > 0 {
			return found, nil
		}
	}
	return nil, nil
}

func unknown(target string, apps []*app) *ipc.Error {
	refusal := &ipc.Error{Message: fmt.Sprintf("no app matches %q", target), Unknown: target}
	for _, a := range apps {
		refusal.Known = append(refusal.Known, a.name)
	}
	return refusal
}

// Indexes resolves targets to app names, each with the indexes that they name, or nil for all.
func (s *Supervisor) Indexes(targets []string) (map[string][]int, error) {
	matches, err := s.match(targets)
	indexes := map[string][]int{}
	for _, m := range matches {
		indexes[m.app.name] = nil
		for _, id := range m.ids {
			indexes[m.app.name] = append(indexes[m.app.name], slices.Index(m.app.view.Load().ids, id))
		}
	}
	return indexes, err
}
