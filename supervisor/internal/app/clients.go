package app

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

// clientWatch warns once for each revision if sticky balancing has nothing to tell clients apart by.
type clientWatch struct {
	addresses func() []addr.Address
	note      func(instance int, line string)
	warned    atomic.Pointer[revision.Revision]

	// The rest belongs to the committer's actor.
	next  time.Time
	pause time.Duration
}

// lookWhenDue returns when to look again, if ever.
// The look has a goroutine of its own, as it lists all connections of the app's ports.
func (w *clientWatch) lookWhenDue(v *View) time.Time {
	if v == nil || !v.Wanted || !v.spreadsByAddress() || w.warned.Load() == v.Revision {
		return time.Time{}
	}
	if time.Now().Before(w.next) {
		return w.next
	}
	go func() {
		warning := oneClientWarning(w.addresses())
		if warning != "" && w.warned.Swap(v.Revision) != v.Revision {
			w.note(logs.NoInstance, warning)
		}
	}()
	w.pause = min(2*w.pause+time.Second, time.Minute)
	w.next = time.Now().Add(w.pause)
	return w.next
}

func (v *View) spreadsByAddress() bool {
	return v.Revision.Spec.Balance == ipc.Sticky && v.durable.Count > 1 && !v.Revision.Observer().RoutesRequests()
}

func oneClientWarning(addresses []addr.Address) string {
	client, only := port.OnlyClient(slices.DeleteFunc(addresses, addr.Address.IsUDP))
	if !only {
		return ""
	}
	return fmt.Sprintf("all clients come from %s, as behind nginx, "+
		"so sticky balancing sends them all to one instance; "+
		"with --proxy it uses a cookie", client)
}
