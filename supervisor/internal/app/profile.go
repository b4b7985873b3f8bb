package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/instance"
	"gpm/supervisor/internal/sockets/addr"
)

// Profile looks into the busiest of the measured instances.
func (a *App) Profile(
	ctx context.Context, query ipc.ProfileQuery, measured []ipc.Instance, send func(ipc.ProfileLine) error,
) (of ipc.Profiled, _ error) {
	chosen, among, err := a.View().toProfile(query, measured)
	if err != nil {
		return of, events.Failure(a.Name, err)
	}
	p, err := chosen.process.Profile(ctx, query.PID, query.Heap)
	if err != nil {
		return of, events.Failure(a.Name, err)
	}
	defer p.Close()
	say := func(format string, args ...any) {
		step := ipc.Progress{App: a.Name, Instance: &chosen.Index, Message: fmt.Sprintf(format, args...)}
		_ = send(ipc.ProfileLine{Progress: &step}) // If the caller has gone, ctx ends.
	}
	warn := func(message string) {
		warning := ipc.Progress{App: a.Name, Instance: &chosen.Index, Message: message, Warning: true}
		_ = send(ipc.ProfileLine{Progress: &warning})
	}
	write := func(piece []byte) error { return send(ipc.ProfileLine{Data: piece}) }
	of = ipc.Profiled{App: a.Name, ID: chosen.ID, Index: chosen.Index, PID: p.PID}
	which := fmt.Sprintf("pid %d (id %d)", p.PID, chosen.ID)
	if among > 1 {
		which = fmt.Sprintf("pid %d (id %d, the busiest of %d)", p.PID, chosen.ID, among)
	}
	if len(p.Others) > 0 {
		say("it also runs Node as pid %s; --pid takes another", events.Join(p.Others))
	}
	if !query.Heap {
		say("profiling %s for %s", which, query.For)
		return of, p.CPU(ctx, time.Duration(query.For), write)
	}

	say("taking a heap snapshot of %s", which)
	say("it needs its heap's size (%s) again in memory, and with many small objects up to 20 times that", p.Heap)
	relieved, listens := a.relieves(chosen)
	if relieved {
		say("taking it out of traffic")
	} else if listens {
		warn("no other instance serves its addresses, so its clients wait in the queue until the snapshot is written")
	}
	a.tell(events.ToLog("pid %d stands still for a heap snapshot", p.PID).About(chosen.Index))
	if err = p.Snapshot(ctx, relieved, func() { a.change(func() {}) }, write); err == nil && relieved {
		say("back in traffic")
	}
	return of, err
}

// toProfile chooses the busiest instance that the query allows. It also returns the number of candidates.
func (v *View) toProfile(query ipc.ProfileQuery, measured []ipc.Instance) (row, int, error) {
	var candidates []row
	for _, r := range v.rows {
		n := slices.IndexFunc(measured, func(m ipc.Instance) bool { return m.PID == r.PID })
		switch {
		case r.process == nil:
		case r.process.Profiling():
			return row{}, 0, instance.ErrProfiling
		case n < 0, query.Heap && r.Status == ipc.Launching: // A snapshot would make it miss listen_timeout.
		case query.PID == 0 && r.occupant || query.PID != 0 && r.process.Has(query.PID):
			r.Instance = measured[n]
			candidates = append(candidates, r)
		}
	}
	switch {
	case len(candidates) == 0 && query.PID != 0:
		return row{}, 0, fmt.Errorf("pid %d is none of its processes; `gpm pid --server` lists the servers", query.PID)
	case len(candidates) == 0:
		return row{}, 0, errors.New("no instance is online to be profiled; `gpm ls` shows their status")
	case query.Heap && v.Trial != nil:
		return row{}, 0, errors.New("a heap snapshot would distort its trial; `gpm promote` or `gpm abort` ends that")
	}
	return slices.MaxFunc(candidates, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.CPU, b.CPU), cmp.Compare(a.Memory, b.Memory))
	}), len(candidates), nil
}

// relieves reports whether a sibling serves every address of an instance. A port that nobody serves would close.
func (a *App) relieves(chosen row) (relieved, listens bool) {
	for _, r := range a.View().occupants(nil) {
		r.process.Inspect()
	}
	a.change(func() {})
	var own []addr.Address
	var others [][]addr.Address
	for _, r := range a.View().occupants(nil) {
		if r.key == chosen.key {
			own = r.found.Fixed
		} else if r.Status == ipc.Online {
			others = append(others, r.found.Fixed)
		}
	}
	return slices.ContainsFunc(others, func(theirs []addr.Address) bool {
		return !slices.ContainsFunc(own, func(address addr.Address) bool { return !slices.Contains(theirs, address) })
	}), len(own) > 0
}
