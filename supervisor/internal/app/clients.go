package app

import (
	"fmt"
	"slices"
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

	warned *revision.Revision
	next   time.Time
	pause  time.Duration
}

// look returns when to look again, if ever.
func (w *clientWatch) look(v *View) time.Time {
	if v == nil || !v.Wanted || !v.spreadsByAddress() || w.warned == v.Revision {
		return time.Time{}
	} else if time.Now().Before(w.next) {
		return w.next
	}
	if warning := oneClientWarning(w.addresses()); warning != "" {
		w.warned = v.Revision
		w.note(logs.NoInstance, warning)
	}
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
