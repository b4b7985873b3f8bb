package instance

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/node/preload"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

// inUse is how programs say that their port is taken. gpm sees no call that fails outside its filter.
const inUse = `(?i)EADDRINUSE|in use|already (running|listening|bound)|port\b.*\b(taken|busy|occupied|not free)`

// findClues notes what the sockets show of the need for a fallback.
func (i *Instance) findClues(e endpoints) {
	clues := &i.found.Clues
	clues.Escaped, clues.MovedTo = nil, nil
	clues.Leased = len(e.leases) > 0
	clues.HandedOff = slices.ContainsFunc(e.leases, func(lease port.Lease) bool { return !lease.Takes }) ||
		i.launch.Handoff && i.sockets.replaced
	clues.Fixed = i.fixedPort(e)
	clues.AvoidedPort = (i.sockets.unshared || len(i.found.Verdict.Added) > 0) && i.leavesPortAlone()
	if !i.launch.Handoff && !e.hidden && !clues.Leased && len(e.own()) > 0 {
		clues.Escaped = e.bound
	} else if i.launch.Handoff && !i.serving && i.dodges() {
		clues.MovedTo = i.found.Verdict.Added
	}
}

// leavesPortAlone reports whether the app has a port on which the process has no socket.
func (i *Instance) leavesPortAlone() bool {
	leases := i.child.Leases()
	return slices.ContainsFunc(i.sockets.ports().Addresses(), func(held addr.Address) bool {
		return !holdsPort(leases, held)
	})
}

// dodges reports whether it has settled for one of the next ports up, as a program does that finds its own taken.
func (i *Instance) dodges() bool {
	const furthest, patience = 100, 3 * time.Second
	v := i.found.Verdict
	isJustAbove := func(added addr.Address) bool {
		return slices.ContainsFunc(v.Missing, func(missing addr.Address) bool {
			return added.TCP.Port()-missing.TCP.Port() <= furthest
		})
	}
	return !v.Enough && slices.ContainsFunc(v.Added, isJustAbove) && i.age(patience)
}

// readClues adds what the last lines of a process that has failed show. It has timed out if exit is nil.
func (i *Instance) readClues(lines []string, exit *ipc.Exit) {
	if len(lines) == 0 && exit == nil {
		return
	}
	clues, output := &i.found.Clues, strings.Join(lines, "\n")
	clues.SaysInUse = output != "" && regexp.MustCompile(inUse).MatchString(output)
	clues.PreloadDenied = preload.Denied(output)
	if exit != nil {
		clues.AvoidedPort = exit.Signal == 0 && clues.SaysInUse && i.leavesPortAlone()
	}
	if private := i.found.PrivatePort; private != 0 && i.found.Backend == "" && clues.SaysInUse {
		clues.LostPrivatePort = strings.Contains(output, strconv.Itoa(int(private))) || !port.IsFree(private)
	}
	if i.found.Refusal == "" && output != "" {
		i.found.Refusal = i.hostRefusal(output)
	}
}
