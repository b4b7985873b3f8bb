package instance

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/model/readiness"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

// wondering is how long an operator waits before wondering what for.
const wondering = 3 * time.Second

// startup is what the first listen_timeout of a process needs to remember.
type startup struct {
	mark       uint64 // of the machine's listeners, at the last survey
	awaitsMark bool
	resumes    time.Time      // when a new daemon goes on to follow its settling
	told       []addr.Address // the addresses that have had their event
	warnedFor  []addr.Address // those for which the warnings hold; nil before any
	mentioned  bool           // the operator has been told what it lacks
	failed     bool           // and has said so
	rest       rest
	boot       boot
}

func (i *Instance) listenTimeout() time.Duration {
	return time.Duration(i.launch.Revision.Spec.ListenTimeout)
}

// startsUnsettled says whether more ports may follow readiness, and whether gpm would wait for them.
func (i *Instance) startsUnsettled() (settling, incomplete bool) {
	settling = !i.launch.Revision.IsJob()
	return settling, settling && i.launch.Expected.Policy == readiness.Some
}

func (i *Instance) mayProbe() bool {
	return !i.retired && (!i.serving || i.found.Settling && (i.found.Incomplete || !i.found.Listens))
}

// judgeStart finds out whether a process that has no traffic yet is ready, or has taken too long.
func (i *Instance) judgeStart() {
	i.followListeners()
	i.summarize()
	if why := i.acceptChecks.mismatch; why != "" {
		if !i.startup.failed {
			i.startup.failed = true
			i.report(model.Unfit{Findings: i.found, Why: why, Output: i.child.Output.Flush()})
		}
		return
	}
	lack := i.lack()
	// While an audit is due, it may only be testing the port. A client that has woken it waits only for an accept.
	woken := i.launch.Revision.MaySleep() && len(i.acceptChecks.accepted) > 0
	testing := i.sockets.auditing() && !i.found.Ready && !woken
	i.found.Ready = lack == "" && !testing && !i.mayYetListen()
	if _, mayBe := i.startsUnsettled(); i.found.Ready {
		i.found.Incomplete = mayBe && !i.found.Verdict.Complete()
		i.noteWarnings()
	}
	i.publish()
	if lack != "" && !i.startup.failed && i.age(i.listenTimeout()) {
		i.startup.failed = true
		output := i.child.Output.Flush()
		i.readClues(output, nil)
		const late = "was not ready within listen_timeout (%s): %s%s"
		why := fmt.Sprintf(late, i.launch.Revision.Spec.ListenTimeout, lack, i.sockets.endpoints().remedy())
		i.report(model.Unfit{Findings: i.found, Why: why, Output: output})
	}
}

// followSettling follows a process that was ready before it had all of its ports.
// Its successor has until listen_timeout, so what this one does by then stands.
func (i *Instance) followSettling() {
	if !i.found.Settling || !i.clock.Reached(i.startup.resumes) {
		return
	}
	over := i.age(i.listenTimeout())
	if over {
		i.sockets.survey()
	} else if i.found.Incomplete || !i.found.Listens {
		i.followListeners()
	}
	if !over && i.sockets.auditing() {
		return
	}
	if i.summarize(); over {
		i.found.Settling, i.found.Incomplete, i.startup.warnedFor = false, false, nil
	} else if i.found.Incomplete {
		i.found.Incomplete = !i.found.Verdict.Complete() || len(i.unaccepting()) > 0
	}
	if i.noteWarnings(); i.found.Incomplete {
		i.mentionWait()
	}
}

// summarize brings the findings in line with the sockets, and tells of each new address.
func (i *Instance) summarize() {
	e, f, r := i.sockets.endpoints(), &i.found, i.launch.Revision
	f.Listens, f.Verdict = e.any(), e.judge()
	f.Addresses, f.Fixed = e.public(e.all()), e.public(e.fixed())
	f.Unsteered = !r.Observer().RoutesRequests() && slices.ContainsFunc(e.leases, func(lease port.Lease) bool {
		return lease.Shared && !lease.Address.IsUDP()
	})
	f.Backend = cmp.Or(f.Backend, e.backend())
	switch {
	case r.Spec.WaitReady || r.Checked():
		f.Unproven = false
	case r.Activated():
		f.Unproven = len(i.acceptChecks.accepted) == 0
	default: // A port of the kernel's choice is a debugger's or a helper's as often as a server's.
		f.Unproven = !f.BindsItself && len(f.Fixed) == 0
	}
	i.findClues(e)
	for _, address := range e.all() {
		if !slices.Contains(i.startup.told, address) {
			i.startup.told = append(i.startup.told, address)
			i.report(events.Emit(ipc.Event{Type: ipc.EventListening, Message: "listens on " + address.String()}))
		}
	}
}

// lack says what the process has yet to do within listen_timeout.
func (i *Instance) lack() string {
	r, f := i.launch.Revision, &i.found
	if f.PrivatePort != 0 && f.Backend == "" {
		where := "does not listen"
		if len(f.Bound) > 0 {
			where = "listens on " + events.Join(f.Bound) + ", and not"
		}
		return fmt.Sprintf("it %s on $PORT (%d); behind the proxy it must, "+
			"unless --port names the one that is fixed in its code", where, f.PrivatePort)
	}
	switch unaccepting := i.unaccepting(); {
	case !f.Verdict.Enough && !i.mayDrop():
		i.mentionWait()
		return i.sockets.endpoints().lacking()
	case !f.Listens && (i.launch.Need > 0 || r.Health.URL != ""):
		return "it listens on no port"
	case !f.Listens && i.startup.boot.siblingsListenOn != "":
		return "it listens on no port, while its siblings listen on " + i.startup.boot.siblingsListenOn +
			"; if only some instances are meant to, give --accept-ports"
	case r.Spec.WaitReady && !f.SaidReady:
		return "it has not said that it is ready, which wait_ready asks for; " +
			"in Node, call process.send('ready'), and elsewhere send READY=1 to $NOTIFY_SOCKET"
	case len(unaccepting) > 0 && r.Activated():
		return "it accepts no connection on the sockets that it was given; " +
			"it must speak systemd's socket activation protocol"
	case len(unaccepting) > 0:
		return "it listens on " + events.Join(unaccepting) + ", and accepts no connection there; " +
			"raise listen_timeout if it is slow to load, or give --accept-check=false if that port is not for clients"
	case r.Checked() && (!i.sockets.auditing() || f.Ready):
		if i.checkHealth(); !i.healthChecks.passed {
			return "its health check fails: " + cmp.Or(f.Sickness, "it has not answered yet")
		}
	}
	return ""
}

// mayDrop reports whether an address that the operator has given up has had its time. The other checks get the rest.
func (i *Instance) mayDrop() bool {
	return i.launch.Expected.Policy == readiness.Any && i.found.Verdict.MissingPort == 0 && i.age(i.listenTimeout()/2)
}

// mentionWait tells the operator once what a command waits for, when the wait is long enough to wonder.
func (i *Instance) mentionWait() {
	if !i.startup.mentioned && !i.found.Verdict.Complete() && i.age(wondering) {
		i.startup.mentioned = true
		limit := i.launch.Revision.Spec.ListenTimeout
		i.report(events.Say("waiting for it to listen on %s; listen_timeout is %s", i.found.Verdict.Lacks(), limit))
	}
}

// noteWarnings looks for caveats again whenever the addresses have changed.
func (i *Instance) noteWarnings() {
	if i.startup.warnedFor == nil || !slices.Equal(i.startup.warnedFor, i.found.Addresses) {
		i.startup.warnedFor = append([]addr.Address{}, i.found.Addresses...)
		c := caveats{i.sockets.endpoints(), &i.found, i.child.Root.PID, i.sockets.tree}
		i.found.OwnPaths = c.unsharedPaths()
		i.found.Warnings, i.found.Unreachable = c.list(), c.unreachable()
	}
}
