package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/readiness"
)

// judgeNewcomers finds the processes that have become ready, and those that have taken too long.
func (a *app) judgeNewcomers() {
	for _, p := range a.Processes {
		if !p.auditAt.IsZero() && a.reached(p.auditAt) {
			p.auditAt = time.Time{}
			a.audit(p)
			a.knockOnBound(p)
		}
		if p.Phase == serving && p.Settling {
			a.followSettling(p)
		} else if p.Phase == starting {
			a.judgeNewcomer(p)
		}
	}
}

func (a *app) judgeNewcomer(p *process) {
	a.followListeners(p)
	if a.replacesUnshared(p) {
		return
	}
	a.tellAddresses(p)
	switch missing := a.missing(p); {
	case missing != "":
		p.readyAt = time.Time{}
		if a.reached(p.listenDeadline()) {
			a.timedOut(p, missing)
		}
	case a.tooYoung(p):
		p.readyAt = time.Time{}
	case p.readyAt.IsZero():
		p.readyAt = a.now
	}
	if !p.Trial && !p.readyAt.IsZero() {
		a.serve(p)
	}
}

func (p *process) listenDeadline() time.Time {
	return p.started.Add(time.Duration(p.revision.Spec.ListenTimeout))
}

// missing says what a starting process has yet to do within listen_timeout.
func (a *app) missing(p *process) string {
	r, ports := p.revision, a.countPorts(p)
	if p.PrivatePort != 0 && !p.findBackend() {
		if len(p.Bound) > 0 {
			return fmt.Sprintf("it listens on %s, and not on $PORT (%d); behind the proxy it must", list(p.Bound), p.PrivatePort)
		}
		return fmt.Sprintf("it does not listen on $PORT (%d); behind the proxy it must", p.PrivatePort)
	}
	verdict, unaccepting := a.judge(p), a.unaccepting(p)
	switch {
	case !verdict.Enough && !a.mayDrop(p, verdict):
		a.mentionWait(p, verdict)
		return a.lacking(p, verdict)
	case ports == 0 && (p.Need > 0 || r.Health.URL != ""):
		return "it listens on no port"
	case r.Spec.WaitReady && !p.SaidReady:
		return "it has not said that it is ready, which wait_ready asks for; " +
			"in Node, call process.send('ready'), and elsewhere send READY=1 to $NOTIFY_SOCKET"
	case len(unaccepting) > 0 && r.Activated():
		return "it accepts no connection on the sockets that it was given; it must speak systemd's socket activation protocol"
	case len(unaccepting) > 0:
		return "it listens on " + list(unaccepting) + ", and accepts no connection there; " +
			"raise listen_timeout if it is slow to load, or give --accept-check=false if that port is not for clients"
	case r.Checked() && (p.auditAt.IsZero() || !p.readyAt.IsZero()):
		if a.check(p); !p.checkup.passed {
			return "its health check fails: " + cmp.Or(p.Sickness, "it has not answered yet")
		}
	}
	return ""
}

// mayDrop reports whether an address that the operator has given up has had its time. The other checks get the rest.
func (a *app) mayDrop(p *process, v readiness.Verdict) bool {
	patience := time.Duration(p.revision.Spec.ListenTimeout) / 2
	return p.Expected.Policy == readiness.Any && v.MissingPort == 0 && a.reached(p.started.Add(patience))
}

// mentionWait tells the operator once what a command waits for, when the wait is long enough to wonder.
func (a *app) mentionWait(p *process, v readiness.Verdict) {
	const wondering = 3 * time.Second
	if !p.mentioned && len(a.tasks) > 0 && a.reached(p.started.Add(wondering)) {
		p.mentioned = true
		a.tasks[0].say(p.slot, "waiting for it to listen on %s; listen_timeout is %s", v.Lacks(), p.revision.Spec.ListenTimeout)
	}
}

// tooYoung reports whether a process that lacks nothing has yet to show anything.
func (a *app) tooYoung(p *process) bool {
	if !p.auditAt.IsZero() && p.readyAt.IsZero() { // It may only be testing the port.
		return true
	}
	return a.unproven(p) && !a.reached(p.started.Add(time.Duration(p.revision.Spec.MinUptime)))
}

// unproven reports whether only time can make a process ready.
func (a *app) unproven(p *process) bool {
	switch r := p.revision; {
	case r.Spec.WaitReady || r.Checked():
		return false
	case r.Activated():
		return len(p.knocks.accepted) == 0
	}
	// A port of the kernel's choice is a debugger's or a helper's as often as a server's.
	return !p.BindsItself && len(a.fixedAddresses(p)) == 0
}

func (a *app) timedOut(p *process, missing string) {
	message := fmt.Sprintf("was not ready within listen_timeout (%s): %s", p.revision.Spec.ListenTimeout, missing)
	message += a.portsRemedy(p)
	a.note(p, "%s", message)
	a.fail(p, message)
	a.retire(p, "not ready within listen_timeout", 0)
	if !p.Trial {
		a.applyRestartPolicy(p)
	}
}

func (a *app) fail(p *process, message string) {
	if p.refusal != "" {
		message += " (" + p.refusal + ")"
	}
	subject := fmt.Sprint("instance ", p.Index)
	if p.isProxy() {
		subject = "the proxy"
	}
	output := p.output.Flush()
	p.failure = &ipc.Error{App: a.name, Message: subject + " " + message + a.singletonRemedy(p, output), Output: output}
	a.seekFallback(p)
}

// serve gives a ready process its share of new connections.
func (a *app) serve(p *process) {
	p.Phase, p.Settling = serving, !p.revision.IsJob() && !p.isProxy()
	p.Incomplete = p.Expected.Policy == readiness.Some && !a.judge(p).Complete()
	a.lookAgainAt(a.now)
	if !p.Incomplete {
		a.goOnline(p)
	}
	if !a.Proven && p.Revision == a.Current {
		if a.Proven = true; a.lastAttempt().Revision == a.Current && a.lastAttempt().Outcome == ipc.Failed {
			a.conclude(nil) // The restart policy has succeeded where the command failed.
		}
	}
	a.committed = append(a.committed, func() { a.instruct(p, p.conns...) })
}

func (a *app) goOnline(p *process) {
	p.Incomplete = false
	a.takeStock(p)
	a.emit(p, ipc.Event{Type: ipc.EventOnline})
}

// takeStock notes where a serving process listens, and what gpm cannot promise for it.
func (a *app) takeStock(p *process) {
	if !p.isProxy() {
		a.rememberPorts(p)
		a.keepFallbacks(p)
		a.noteCaveats(p)
		p.counted = a.addresses(p)
	}
}

// followSettling follows a process that was ready before it had all of its ports. Its
// successor has until listen_timeout, so what this one does by then stands.
func (a *app) followSettling(p *process) {
	over := a.reached(p.listenDeadline())
	if over {
		p.Settling = false
		a.survey(p, new(port.Survey))
	} else if p.Incomplete || !p.slot.Listens {
		a.followListeners(p)
	}
	if !over && !p.auditAt.IsZero() || a.replacesUnshared(p) {
		return
	}
	a.tellAddresses(p)
	isNew := func(address port.Address) bool { return !slices.Contains(p.counted, address) }
	switch verdict := a.judge(p); {
	case p.Incomplete && (over || verdict.Complete() && len(a.unaccepting(p)) == 0):
		a.goOnline(p)
	case p.Incomplete:
		a.mentionWait(p, verdict)
	case over || slices.ContainsFunc(a.addresses(p), isNew): // One that closes its ports may be on its way out.
		a.takeStock(p)
	}
}
