package rollout

import (
	"slices"

	"gpm/supervisor/internal/events"
)

// certify gets a new revision's certificates while the old instances still serve.
// Otherwise a restart, or a reload in fork mode, would stop them first, and then wait for the authority or fail.
func (r *rollout) certify() error {
	current, source := r.app.Revision(), r.next.Routing.TLS
	if source == nil || r.next == current || !r.serves() {
		return nil
	}
	// An authority's challenge needs a proxy. One on a new address opens only with the first newcomer.
	if source.CertFile == "" && !slices.Equal(r.next.ProxyAddresses(), current.ProxyAddresses()) {
		return nil
	}
	warnings, err := r.runner.host.Certify(r.next)
	for _, warning := range warnings {
		r.app.Tell(events.Warning("%s", warning))
	}
	return err
}
