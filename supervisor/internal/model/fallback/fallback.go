// Package fallback finds another way for a program to share its port, when the usual way has failed.
// It is plain data, with no I/O and no clock.
package fallback

import (
	"cmp"
	"fmt"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// Set is the fallbacks that a process runs with. Each has a cost, so an app gets a fallback only after showing the
// need.
type Set struct {
	// Handoff intercepts bind(), for a server that the preload does not reach.
	Handoff bool `json:"Handoff,omitempty"`
	// HidePorts is for a program that probes its port, and takes gpm's listener for another server.
	// Every connect() of the program then waits for the keeper.
	HidePorts bool `json:"HidePorts,omitempty"`
	// NoPreload is for a Node whose permission model forbids it to read the preload.
	NoPreload bool `json:"NoPreload,omitempty"`
	// StandIn is a port that is fixed in the code of a program behind the proxy.
	// When the program binds that port, it gets a private socket instead.
	StandIn uint16 `json:"StandIn,omitempty"`
	// ObeysPort is set once the program has listened on $PORT after all, so StandIn was a wrong guess.
	ObeysPort bool `json:"ObeysPort,omitempty"`
}

// Clues are the signs that a process needs a fallback.
type Clues struct {
	Escaped []addr.Address // addresses that it has bound itself, with none through gpm
	MovedTo []addr.Address // addresses just above its own port, which it has taken instead
	Fixed   uint16         // the port on which it listens behind the proxy, in place of $PORT

	Obeyed      bool // it has asked for $PORT as well as for its stand-in
	Leased      bool // it has got a socket from gpm
	HandedOff   bool // it has got that socket through bind handoff
	Probed      bool // it has connected to a port that gpm holds for it
	AvoidedPort bool // it has not bound a port that gpm holds, and has exited or listened elsewhere

	// These clues are known only once the process has failed.
	SaysInUse, PreloadDenied, LostPrivatePort bool
}

// Run is what this package needs to know of one process.
type Run struct {
	Revision *revision.Revision
	With     Set
	Clues
}

// Search holds the fallbacks that an app keeps, and the fallbacks that one revision is trying. Each gets one try.
type Search struct {
	Set
	revision      *revision.Revision
	trying, tried Set
}

// IsZero reports whether there is nothing to store.
func (s Search) IsZero() bool { return s.Set == Set{} }

// turnTo begins a new search if r is not the revision of the present search. The permanent fallbacks stay.
func (s *Search) turnTo(r *revision.Revision) {
	if s.revision != r {
		*s = Search{Set: s.Set, revision: r}
	}
}

func canHandOff(r *revision.Revision) bool {
	return r.Spec.Clustered() && r.Sharing() != ipc.Activation && r.Sharing() != ipc.Proxy
}

func (s *Search) mayTryHandoff(run Run) bool {
	return !run.With.Handoff && (s.trying.Handoff || !s.tried.Handoff)
}

func (s *Search) mayTryHiding(run Run) bool {
	return run.With.Handoff && !run.With.HidePorts && (s.trying.HidePorts || !s.tried.HidePorts)
}

// For returns the fallbacks for the next process of a revision.
func (s *Search) For(r *revision.Revision) (with Set) {
	s.turnTo(r)
	with.NoPreload = s.trying.NoPreload
	if r.Sharing() == ipc.Proxy {
		with.ObeysPort = s.ObeysPort
		if r.Spec.Port == 0 {
			with.StandIn = cmp.Or(s.trying.StandIn, s.StandIn)
		}
		fixed := with.StandIn != 0 || r.Spec.Port != 0
		with.Handoff = s.Handoff || s.trying.Handoff || fixed && !r.IsNode()
	} else if canHandOff(r) {
		with.Handoff = r.HandsOff() || s.Handoff || s.trying.Handoff || with.NoPreload
		with.HidePorts = with.Handoff && (s.HidePorts || s.trying.HidePorts)
	}
	return with
}

// Keep makes permanent the fallbacks that a ready process has used.
func (s *Search) Keep(run Run) {
	if run.With.Handoff && !run.Revision.HandsOff() && run.HandedOff {
		s.Handoff = true
	}
	if run.With.StandIn != 0 && !s.ObeysPort {
		s.StandIn = run.With.StandIn
	}
	if run.With.HidePorts && run.Probed {
		s.HidePorts = true
	} else if run.With.HidePorts {
		s.turnTo(run.Revision)
		s.trying.HidePorts = false
	}
}

// Missed says how a process has missed the shared port, if a fallback can help. Otherwise it returns the empty text.
func (s *Search) Missed(run Run) string {
	switch {
	case run.Obeyed && run.With.StandIn != 0:
		s.ObeysPort = true
		s.StandIn, s.trying.StandIn = 0, 0
		return "listens on $PORT after all, so it gets its other port back"
	case run.Fixed != 0:
		return fmt.Sprintf("listens on port %d, and not on $PORT", run.Fixed)
	case !canHandOff(run.Revision) || len(run.Escaped)+len(run.MovedTo) == 0:
		return ""
	}
	s.turnTo(run.Revision)
	switch {
	case len(run.Escaped) > 0 && s.mayTryHandoff(run):
		return "has bound " + events.Join(run.Escaped) + " without gpm"
	case len(run.MovedTo) > 0 && s.mayTryHiding(run):
		return "has moved on to " + events.Join(run.MovedTo)
	}
	return ""
}

// Retry chooses the fallbacks for another try after a process has failed, and returns the reason for that try.
// It returns the empty text if another try would not help.
func (s *Search) Retry(run Run) (reason string) {
	s.turnTo(run.Revision)
	switch {
	case !run.With.NoPreload && run.PreloadDenied:
		s.trying.NoPreload = true
		return "Node's permission model forbids gpm's preload, so it starts again without"
	case run.LostPrivatePort:
		return "another program has taken its $PORT, so it gets another"
	case run.Fixed != 0:
		s.trying.StandIn = run.Fixed
		return fmt.Sprintf("it listens on port %[1]d and not on $PORT, so it starts again with a private socket "+
			"in that place; `--port %[1]d` saves this wait", run.Fixed)
	case run.Revision.Sharing() == ipc.Proxy && run.SaysInUse && s.mayTryHandoff(run):
		s.trying.Handoff, s.tried.Handoff = true, true
		return "its port may be fixed in its code, so it starts again under bind handoff"
	case !canHandOff(run.Revision):
	case run.With.Handoff && s.trying.Handoff && !s.Handoff && !run.Leased:
		s.trying.Handoff = false
		return "bind handoff has not helped, so it starts as before"
	case s.mayTryHandoff(run) && (len(run.Escaped) > 0 || run.SaysInUse):
		s.trying.Handoff, s.tried.Handoff = true, true
		return "its server gets no preload, so it starts again under bind handoff"
	case s.mayTryHiding(run) && run.AvoidedPort:
		s.trying.HidePorts, s.tried.HidePorts = true, true
		return "it may have found its port taken, so it starts again with the port hidden from it"
	case run.With.HidePorts && !run.Probed:
		s.trying.HidePorts = false
	}
	return ""
}
