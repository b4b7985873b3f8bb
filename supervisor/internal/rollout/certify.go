package rollout

import (
	"slices"

	"gpm/supervisor/internal/events"
)

// certify gets a new revision's certificates while the old instances still serve.
// Otherwise a restart, or a reload in fork mode, would stop the old instances first, and then wait for the certificate
// authority or fail.
func (r *rollout) certify() error {
	current := r.app.Revision()
	source := r.next.Routing.TLS
	if source == nil || r.next == current || !r.serves() {
		return nil
	}
	// The authority's challenge needs a proxy, and a proxy on a new address opens only with the first newcomer.
	if source.CertFile == "" && !slices.Equal(r.next.ProxyAddresses(), current.ProxyAddresses()) {
		return nil
	}
	warnings, err := r.runner.machine.Certify(r.next)
	for _, warning := range warnings {
		r.app.Tell(events.Warning("%s", warning))
	}
	return err
}
