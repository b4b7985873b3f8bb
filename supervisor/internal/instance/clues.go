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

// clueFinder notes the signs that a process needs a fallback. It belongs to the actor.
type clueFinder struct {
	*run
	sockets *sockets
	cpu     cpuReading
}

// cpuReading is the processor time that a tree had used at some moment.
type cpuReading struct {
	taken time.Time
	used  time.Duration
}

// readSockets notes the clues in where the process listens.
func (c *clueFinder) readSockets(e endpoints) {
	clues := &c.found.Clues
	clues.Escaped, clues.MovedTo = nil, nil
	clues.Leased = len(e.leases) > 0
	clues.HandedOff = slices.ContainsFunc(e.leases, func(lease port.Lease) bool { return !lease.Takes }) ||
		c.launch.Handoff && c.sockets.replaced
	clues.Fixed = c.fixedPort(e)
	clues.AvoidedPort = (c.sockets.unshared || len(c.found.Verdict.Added) > 0) && c.leavesPortAlone()
	if !c.launch.Handoff && !e.hidden && !clues.Leased && len(e.own()) > 0 {
		clues.Escaped = e.bound
	} else if c.launch.Handoff && !c.serving && c.movedUp() {
		clues.MovedTo = c.found.Verdict.Added
	}
}

// leavesPortAlone reports whether the app has a port on which the process has no socket.
func (c *clueFinder) leavesPortAlone() bool {
	leases := c.sockets.leases()
	return slices.ContainsFunc(c.sockets.ports.Addresses(), func(held addr.Address) bool {
		return !holdsPort(leases, held)
	})
}

// movedUp reports whether the process has settled for one of the next ports up,
// as some programs do when they find their own port taken.
func (c *clueFinder) movedUp() bool {
	const furthest, patience = 100, 3 * time.Second
	v := c.found.Verdict
	isJustAbove := func(added addr.Address) bool {
		return slices.ContainsFunc(v.Missing, func(missing addr.Address) bool {
			return added.TCP.Port()-missing.TCP.Port() <= furthest
		})
	}
	return !v.Enough && slices.ContainsFunc(v.Added, isJustAbove) && c.olderThan(patience)
}

// readOutput notes the clues in the last lines of a process that has failed. exit is nil if it has timed out.
func (c *clueFinder) readOutput(lines []string, exit *ipc.Exit) {
	if len(lines) == 0 && exit == nil {
		return
	}
	clues, output := &c.found.Clues, strings.Join(lines, "\n")
	clues.SaysInUse = output != "" && regexp.MustCompile(inUse).MatchString(output)
	clues.PreloadDenied = preload.Denied(output)
	if exit != nil {
		clues.AvoidedPort = exit.Signal == 0 && clues.SaysInUse && c.leavesPortAlone()
	}
	if private := c.found.PrivatePort; private != 0 && c.found.Backend == "" && clues.SaysInUse {
		clues.LostPrivatePort = strings.Contains(output, strconv.Itoa(int(private))) || !port.IsFree(private)
	}
	if c.found.Refusal == "" && output != "" {
		c.found.Refusal = c.machineRefusal(output)
	}
}

// fixedPort guesses the port that a process behind the proxy listens on in the place of $PORT. It returns 0 if unsure.
// The port may be a slow starter's port for metrics, so the process must have come to rest.
func (c *clueFinder) fixedPort(e endpoints) uint16 {
	r := c.launch.Revision
	isNotTCP := func(a addr.Address) bool { return a.UDP || a.Path != "" }
	ports := slices.CompactFunc(slices.DeleteFunc(e.fixed(), isNotTCP), addr.Address.SamePort)
	known := r.Spec.Port != 0 || c.launch.StandIn != 0 || c.launch.ObeysPort || c.sockets.replaced ||
		slices.Contains(c.launch.Expected.Addresses, r.Proxy) || strings.Contains(strings.Join(r.Args, " "), "$PORT")
	if r.Sharing() != ipc.Proxy || c.found.Backend != "" || known || len(ports) != 1 || !c.isAtRest() {
		return 0
	}
	return ports[0].TCP.Port()
}

// isAtRest reports whether the tree has hardly used the processor for a while. If not, it has a pass made later.
func (c *clueFinder) isAtRest() bool {
	const span, most = 2 * time.Second, 40 * time.Millisecond
	last := c.cpu
	if !last.taken.IsZero() && !c.clock.Reached(last.taken.Add(span)) {
		return false
	}
	now := cpuReading{taken: c.clock.Now}
	for _, process := range c.sockets.tree() {
		now.used += process.CPUTime()
	}
	if !last.taken.IsZero() && now.used-last.used < most {
		return true
	}
	c.cpu = now
	c.clock.WakeAt(now.taken.Add(span))
	return false
}
