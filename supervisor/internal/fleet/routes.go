package fleet

import (
	"slices"

	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
)

// checkRoutes refuses a route whose host name another app already has on the same proxy.
// It runs before any app is added.
// If two apps each want a whole address, the second app fails when it starts, as with any port in use.
func (f *Fleet) checkRoutes(steps []*step) error {
	sharesNone := func(s *step) bool { return s.next == nil || !s.next.SharesProxy() }
	proxied := slices.DeleteFunc(slices.Clone(steps), sharesNone)
	if len(proxied) == 0 {
		return nil
	}
	var others []*revision.Revision
	for _, a := range f.apps.all() {
		if v := a.View(); v.Wanted && !slices.ContainsFunc(steps, func(s *step) bool { return s.app == a }) {
			others = append(others, v.Revision)
		}
	}
	for _, s := range proxied {
		if !s.next.Spec.Autostart {
			continue
		}
		for _, other := range others {
			if err := s.next.Clash(other); err != nil {
				return events.Failure(s.Name, err)
			}
		}
		others = append(others, s.next)
	}
	return nil
}
