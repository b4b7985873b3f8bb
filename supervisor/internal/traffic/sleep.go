package traffic

import (
	"context"
	"slices"

	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/revision"
)

// Hold starts the revision's proxies, which tell of a request for an app that sleeps.
func (p *Proxy) Hold(r *revision.Revision, addresses []port.Address) error {
	if err := p.Open(r); err != nil {
		return err
	}
	isFront := func(address port.Address) bool { return address == r.Proxy }
	return p.next.Hold(r, slices.DeleteFunc(slices.Clone(addresses), isFront))
}

// InHand asks each proxy for its requests and tunnels.
func (p *Proxy) InHand(ctx context.Context, keys []string) (n int) {
	p.Tally(ctx)
	p.eachFront(func(f *front) {
		if process := f.serving(); process != nil && process.routesOf(p) != nil {
			n += process.routesOf(p).inHand
		}
	})
	return n + p.next.InHand(ctx, keys)
}
