package fleet

import (
	"slices"

	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
)

// checkRoutes refuses hosts that another app has, before any app is added.
// Two that each want a whole address meet when the second starts, as on any port.
func (f *Fleet) checkRoutes(jobs []*job) error {
	sharesNone := func(j *job) bool { return j.next == nil || !j.next.SharesProxy() }
	proxied := slices.DeleteFunc(slices.Clone(jobs), sharesNone)
	if len(proxied) == 0 {
		return nil
	}
	var others []*revision.Revision
	for _, a := range f.apps.all() {
		if v := a.View(); v.Wanted && !slices.ContainsFunc(jobs, func(j *job) bool { return j.app == a }) {
			others = append(others, v.Revision)
		}
	}
	for _, j := range proxied {
		if !j.next.Spec.Autostart {
			continue
		}
		for _, other := range others {
			if err := j.next.Clash(other); err != nil {
				return events.Failure(j.name(), err)
			}
		}
		others = append(others, j.next)
	}
	return nil
}
