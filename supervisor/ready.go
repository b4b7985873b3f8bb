package supervisor

import (
	"cmp"
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
)

// judgeNewcomers finds the processes that have become ready, and those that have taken too long.
func (a *app) judgeNewcomers() {
	for _, p := range a.Processes {
		if !p.auditAt.IsZero() && a.reached(p.auditAt) {
			p.auditAt = time.Time{}
			a.audit(p)
		}
		if p.Phase == serving && p.readyPortless {
			a.awaitLatePort(p)
		}
		if p.Phase != starting {
			continue
		}
		spec, missing := &p.revision.Spec, a.missing(p)
		switch a.tellAddresses(p); {
		case missing == "" && p.readyAt.IsZero():
			p.readyAt = a.now
		case missing != "":
			p.readyAt = time.Time{}
			if (p.Need > 0 || spec.WaitReady || p.revision.Checked() || p.revision.Activated()) && a.reached(p.listenDeadline()) {
				a.timedOut(p, missing)
			}
		}
		if !p.Trial && !p.readyAt.IsZero() {
			a.serve(p)
		}
	}
}

func (p *process) listenDeadline() time.Time {
	return p.started.Add(time.Duration(p.revision.Spec.ListenTimeout))
}

// missing says what a starting process has yet to do, or nothing if it is ready.
func (a *app) missing(p *process) string {
	spec := &p.revision.Spec
	a.followListeners(p)
	switch ports := a.countPorts(p); {
	case p.PrivatePort != 0 && !p.findBackend():
		if ports > 0 && len(p.bound) > 0 {
			return fmt.Sprintf("it listens on %s, and not on $PORT (%d); behind the proxy it must", list(p.bound), p.PrivatePort)
		}
		return fmt.Sprintf("it does not listen on $PORT (%d); behind the proxy it must", p.PrivatePort)
	case ports == 0 && (p.Need > 0 || p.revision.Health.URL != ""):
		return "it listens on no port"
	case ports < p.Need:
		return fmt.Sprintf("it listens only on %s, and its predecessor on %d ports", list(a.addresses(p)), p.Need)
	case spec.WaitReady && !p.SaidReady:
		return "it has not said that it is ready, which wait_ready asks for; in Node, call process.send('ready'), and elsewhere send READY=1 to $NOTIFY_SOCKET"
	case !p.auditAt.IsZero() && p.readyAt.IsZero():
		return "it has only just begun to listen"
	case a.knocks(p):
		a.check(p)
		return "it accepts no connection on the sockets that it was given; it must speak systemd's socket activation protocol"
	case p.revision.Checked():
		if a.check(p); !p.checkup.passed {
			return "its health check fails: " + cmp.Or(p.Sickness, "it has not answered yet")
		}
		return ""
	case p.revision.Activated() && !spec.WaitReady && !p.checkup.passed && !a.reached(p.started.Add(time.Duration(spec.MinUptime))):
	case ports > 0 || spec.WaitReady || a.reached(p.started.Add(time.Duration(spec.MinUptime))):
		return ""
	}
	return "it has not run for min_uptime"
}

func (a *app) timedOut(p *process, missing string) {
	message := fmt.Sprintf("was not ready within listen_timeout (%s): %s", p.revision.Spec.ListenTimeout, missing)
	if a.countPorts(p) < p.Need && p.PrivatePort == 0 {
		message += "; raise listen_timeout if it is slow, or use `gpm restart`, which accepts a release with fewer ports"
	}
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
	p.failure = &ipc.Error{App: a.name, Message: subject + " " + message, Output: p.output.Flush()}
}

// serve gives a ready process its share of new connections.
func (a *app) serve(p *process) {
	p.Phase = serving
	a.rememberPorts(p)
	p.readyPortless = !p.slot.Listens && !p.revision.IsJob()
	a.emit(p, ipc.Event{Type: ipc.EventOnline})
	if !a.Proven && p.Revision == a.Current {
		if a.Proven = true; a.lastAttempt().Revision == a.Current && a.lastAttempt().Outcome == ipc.Failed {
			a.conclude(nil) // The restart policy has succeeded where the command failed.
		}
	}
	a.committed = append(a.committed, func() { a.instruct(p, p.conns...) })
}

// awaitLatePort follows a process that was ready before it listened, so that its replacement
// must listen. That one has until listen_timeout, so what this one does by then stands.
func (a *app) awaitLatePort(p *process) {
	if a.reached(p.listenDeadline()) {
		if p.readyPortless = false; p.slot.Listens {
			a.survey(p, new(port.Survey))
			p.slot.Listens = a.countPorts(p) > 0
		}
	} else if !p.slot.Listens && p.auditAt.IsZero() {
		a.followListeners(p)
		a.tellAddresses(p)
		a.rememberPorts(p)
	}
}

func (a *app) rememberPorts(p *process) {
	p.slot.Listens = a.countPorts(p) > 0
	if len(p.bound) > 0 && p.revision.Spec.Clustered() && !p.BindsItself && !p.revision.Proxied() {
		a.warn(p, "it listens on %s without Node, so its instances cannot share that port; start the server itself, not through its package manager", list(p.bound))
	}
}
