package traffic

import (
	"context"
	"slices"
	"sync"

	"gpm/supervisor/internal/sockets/addr"
)

// Doors is the fronts of one daemon, which apps may share. Its lock is over them, and over every [Proxy].
type Doors struct {
	mu      sync.Mutex
	changed chan struct{} // closed at the next change, if anybody waits for that
	fronts  map[addr.Address]*front
	serial  int // of the last process
	// restoring counts the adopted apps that have yet to steer. Until then, the fronts go on as they are.
	restoring int
}

func (d *Doors) frontOn(address addr.Address) *front {
	if d.fronts == nil {
		d.fronts = map[addr.Address]*front{}
	}
	if d.fronts[address] == nil {
		d.fronts[address] = &front{doors: d, address: address, tenants: map[string]*tenant{}}
	}
	return d.fronts[address]
}

// reconcile brings fronts in line with their tenants, and the sockets with the fronts.
func (d *Doors) reconcile(fronts ...*front) {
	if d.restoring > 0 {
		return
	}
	for _, f := range slices.Clone(fronts) {
		f.reconcile()
	}
	if d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}

// await needs the lock.
func (d *Doors) await(ctx context.Context, condition func() bool) {
	for (d.restoring > 0 || !condition()) && ctx.Err() == nil {
		if d.changed == nil {
			d.changed = make(chan struct{})
		}
		changed := d.changed
		d.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		d.mu.Lock()
	}
}
