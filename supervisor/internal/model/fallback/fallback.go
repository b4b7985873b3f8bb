// Package fallback finds the way in which a program can share its port, when the usual one has failed.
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

// Set is the fallbacks of a process. They cost a program something, so an app gets one only when it has shown the need.
type Set struct {
	// Handoff is for a server that the preload does not reach.
	Handoff bool `json:"Handoff,omitempty"`
	// HidePorts is for a program that takes gpm's hold on its port for another server.
	// It has every connect() stop in the keeper.
	HidePorts bool `json:"HidePorts,omitempty"`
	// NoPreload is for a Node whose permission model forbids it to read the preload.
	NoPreload bool `json:"NoPreload,omitempty"`
	// StandIn is a port that is fixed in the code of a program behind the proxy. It gets a private socket for that.
	StandIn uint16 `json:"StandIn,omitempty"`
	// ObeysPort is set once that has proved to be a wrong guess.
	ObeysPort bool `json:"ObeysPort,omitempty"`
}

// Clues are what a process has shown of that need.
type Clues struct {
	Escaped []addr.Address // it has bound these, and none through gpm
	MovedTo []addr.Address // it has settled for these, just above its own
	Fixed   uint16         // behind the proxy, it has come to rest on this port, and not on $PORT

	Obeyed      bool // it has asked for $PORT as well as for its stand-in
	Leased      bool // it has a socket of gpm's
	HandedOff   bool // by way of the filter
	Probed      bool // it has connected to a port that gpm holds for it
	AvoidedPort bool // it has left such a port alone, and ended over it or listened elsewhere

	// These are known once it has failed.
	SaysInUse, PreloadDenied, LostPrivatePort bool
}

// Run is one process, as far as fallbacks go.
type Run struct {
	Revision *revision.Revision
	With     Set
	Clues
}

// Search is the fallbacks that an app keeps, and those that one revision is trying. Each gets one try.
type Search struct {
	Set
	revision      *revision.Revision
	trying, tried Set
}

// IsZero reports whether there is nothing to store.
func (s Search) IsZero() bool { return s.Set == Set{} }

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

// For says what the next process of a revision runs with.
func (s *Search) For(r *revision.Revision) (with Set) {
	s.turnTo(r)
	with.NoPreload = s.trying.NoPreload
	if r.Sharing() == ipc.Proxy {
		if with.ObeysPort = s.ObeysPort; r.Spec.Port == 0 {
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

// Keep makes those last that a ready process has made use of.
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

// Missed says how a process has missed the shared port, if a fallback can give it that.
func (s *Search) Missed(run Run) string {
	switch {
	case run.Obeyed && run.With.StandIn != 0:
		s.ObeysPort, s.StandIn, s.trying.StandIn = true, 0, 0
		return "listens on $PORT after all, so it gets its other port back"
	case run.Fixed != 0:
		return fmt.Sprintf("listens on port %d, and not on $PORT", run.Fixed)
	case !canHandOff(run.Revision) || len(run.Escaped)+len(run.MovedTo) == 0:
		return ""
	}
	switch s.turnTo(run.Revision); {
	case len(run.Escaped) > 0 && s.mayTryHandoff(run):
		return "has bound " + events.Join(run.Escaped) + " without gpm"
	case len(run.MovedTo) > 0 && s.mayTryHiding(run):
		return "has moved on to " + events.Join(run.MovedTo)
	}
	return ""
}

// Retry says why a process that has failed is worth another try, if it is, and readies that try.
func (s *Search) Retry(run Run) (reason string) {
	switch s.turnTo(run.Revision); {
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
