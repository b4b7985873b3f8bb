package supervisor

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/preload"
	"gpm/supervisor/internal/revision"
)

// fallbacks cost a program something, so an app gets one only when it has shown the need.
type fallbacks struct {
	// Handoff is for a server that the preload does not reach.
	Handoff bool `json:"Handoff,omitempty"`
	// HidePorts is for a program that takes gpm's hold on its port for another server. It has every connect() stop in the keeper.
	HidePorts bool `json:"HidePorts,omitempty"`
	// NoPreload is for a Node whose permission model forbids it to read the preload.
	NoPreload bool `json:"NoPreload,omitempty"`
}

// clues are what a process has shown of that need.
type clues struct {
	probed          bool   // it has connected to a port that gpm holds for it
	listensUnshared bool   // on a socket that is not gpm's
	blocksPort      bool   // no successor can listen until it has gone
	retry           string // why its failure deserves another try
}

// experiment is the fallbacks that one revision is trying. Each gets one try.
type experiment struct {
	revision      *revision.Revision
	trying, tried fallbacks
}

func (a *app) experimentOn(r *revision.Revision) *experiment {
	if a.experiment.revision != r {
		a.experiment = experiment{revision: r}
	}
	return &a.experiment
}

func mayHandOff(r *revision.Revision) bool {
	return r.Spec.Clustered() && !r.Activated() && !r.Proxied()
}

// fallbacksFor says what the next process of a revision runs with.
func (a *app) fallbacksFor(r *revision.Revision) (f fallbacks) {
	trying := a.experimentOn(r).trying
	f.NoPreload = trying.NoPreload
	if mayHandOff(r) {
		f.Handoff = r.HandsOff() || a.Fallbacks.Handoff || trying.Handoff || f.NoPreload
		f.HidePorts = f.Handoff && (a.Fallbacks.HidePorts || trying.HidePorts)
	}
	return f
}

// keepFallbacks makes those last that a ready process has made use of.
func (a *app) keepFallbacks(p *process) {
	handedOff := func(lease port.Lease) bool { return !lease.Takes }
	if p.Handoff && !p.revision.HandsOff() && slices.ContainsFunc(a.ports.LeasesOf(p.key), handedOff) {
		a.Fallbacks.Handoff = true
	}
	if p.HidePorts && p.probed {
		a.Fallbacks.HidePorts = true
	} else if p.HidePorts {
		a.experimentOn(p.revision).trying.HidePorts = false
	}
}

// replacesUnshared ends a process that has missed the shared port, if a fallback can give it that.
func (a *app) replacesUnshared(p *process) bool {
	var cause string
	switch {
	case a.escapesPreload(p):
		cause, p.blocksPort = "has bound "+list(p.Bound)+" without gpm", true
	case a.dodgesPort(p):
		cause = "has moved on to " + list(a.judge(p).Added)
	default:
		return false
	}
	a.fail(p, cause)
	a.retire(p, "it "+cause, stopDrain)
	return true
}

func (a *app) escapesPreload(p *process) bool {
	if p.Handoff || p.BindsItself || len(p.Bound) == 0 || !mayHandOff(p.revision) {
		return false
	}
	e := a.experimentOn(p.revision)
	return (e.trying.Handoff || !e.tried.Handoff) && len(a.ownAddresses(p)) > 0 && len(a.ports.LeasesOf(p.key)) == 0
}

// dodgesPort reports whether a process has settled for one of the next ports up, as one does that finds its own taken.
func (a *app) dodgesPort(p *process) bool {
	const furthest, patience = 100, 3 * time.Second
	if p.Phase != starting || !a.mayHidePorts(p) {
		return false
	}
	v := a.judge(p)
	if v.Enough || !slices.ContainsFunc(v.Added, func(added port.Address) bool {
		return slices.ContainsFunc(v.Missing, func(missing port.Address) bool { return added.TCP.Port()-missing.TCP.Port() <= furthest })
	}) {
		return false
	}
	return a.reached(p.started.Add(patience))
}

func (a *app) mayHidePorts(p *process) bool {
	if !p.Handoff || p.HidePorts {
		return false
	}
	e := a.experimentOn(p.revision)
	return e.trying.HidePorts || !e.tried.HidePorts
}

// inUse is how programs say that their port is taken. gpm sees no call that fails outside its filter.
var inUse = regexp.MustCompile(`(?i)EADDRINUSE|in use|already (running|listening|bound)|port\b.*\b(taken|busy|occupied|not free)`)

// seekFallback marks a process that has failed as worth another try, if gpm's hold on a port may be the cause.
func (a *app) seekFallback(p *process) {
	if p.Phase != starting && p.slot.Listens && !p.blocksPort || p.refusal != "" || p.isProxy() {
		return
	}
	output := strings.Join(p.failure.Output, "\n")
	if !p.NoPreload && preload.Denied(output) {
		a.experimentOn(p.revision).trying.NoPreload = true
		p.retry = "Node's permission model forbids gpm's preload, so it starts again without"
		a.note(p, "%s", p.retry)
		return
	}
	if p.PrivatePort != 0 {
		lost := strings.Contains(output, strconv.Itoa(int(p.PrivatePort))) || !port.IsFree(p.PrivatePort)
		if p.Backend == "" && inUse.MatchString(output) && lost {
			p.retry = "another program has taken its $PORT, so it gets another"
		}
		return
	}
	switch e := a.experimentOn(p.revision); {
	case !mayHandOff(p.revision):
	case p.Handoff && e.trying.Handoff && !a.Fallbacks.Handoff && len(a.ports.LeasesOf(p.key)) == 0:
		e.trying.Handoff, p.retry = false, "bind handoff has not helped, so it starts as before"
	case !p.Handoff && (e.trying.Handoff || !e.tried.Handoff) && (p.blocksPort || inUse.MatchString(output)):
		e.trying.Handoff, e.tried.Handoff = true, true
		p.retry = "its server gets no preload, so it starts again under bind handoff"
	case a.mayHidePorts(p) && a.mayHaveProbed(p, output):
		e.trying.HidePorts, e.tried.HidePorts = true, true
		p.retry = "it may have found its port taken, so it starts again with the port hidden from it"
	case p.HidePorts && !p.probed:
		e.trying.HidePorts = false
	}
	if p.retry != "" {
		a.note(p, "%s", p.retry)
	}
}

// mayHaveProbed reports whether a process has left a port of its app's alone, and ended over it or listened elsewhere.
func (a *app) mayHaveProbed(p *process, output string) bool {
	leases := a.ports.LeasesOf(p.key)
	shunned := slices.ContainsFunc(a.ports.Addresses(), func(held port.Address) bool {
		return !slices.ContainsFunc(leases, func(lease port.Lease) bool { return lease.Address.SamePort(held) })
	})
	if p.Exit != nil {
		return shunned && p.Exit.Signal == 0 && inUse.MatchString(output)
	}
	return shunned && (p.listensUnshared || len(a.judge(p).Added) > 0)
}

// hidesPort reports whether a process must find an address free although gpm holds it, as it is about to listen there.
func (a *app) hidesPort(p *process, target port.Address) bool {
	switch {
	case !p.mayProbe() || !slices.ContainsFunc(a.ports.Addresses(), target.SamePort) || !target.IsLocal():
		return false
	case slices.ContainsFunc(a.ports.LeasesOf(p.key), func(lease port.Lease) bool { return lease.Address.SamePort(target) }):
		return false
	case len(p.Expected.Addresses) > 0 && a.judge(p).Complete(): // That is a sibling's own port.
		return false
	}
	// One that is online without a port may be a sibling's client.
	hidden := p.Phase == starting || p.Incomplete || !p.probed
	p.probed = true
	return hidden
}

func (p *process) mayProbe() bool {
	return p.Phase == starting || p.Phase == serving && p.Settling && (p.Incomplete || !p.slot.Listens)
}
