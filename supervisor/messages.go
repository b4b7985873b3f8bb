package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/hub"
)

// readPatience is how long a sender waits to hear that its message has been read.
const readPatience = 2 * time.Second

var errNotRunning = errors.New("it does not run")

// recipient is an instance as it was when a message was addressed.
type recipient struct {
	ipc.Delivery
	member    *hub.Member // nil if no process runs
	signalled bool        // by config_signal
}

func (a *app) recipients(ids []int) (to []recipient) {
	for _, s := range a.selected(ids) {
		r := recipient{Delivery: ipc.Delivery{App: a.name, ID: s.ID, Index: s.Index}}
		if p := s.occupant(); p != nil {
			r.PID, r.member, r.signalled = p.root.PID, p.member, p.revision.Spec.ConfigSignal != 0
		}
		to = append(to, r)
	}
	return to
}

func (s *Supervisor) address(targets []string) (to []recipient, _ error) {
	if len(targets) == 0 {
		return nil, errNoTarget
	}
	matches, err := s.match(targets)
	for _, m := range matches {
		m.app.call(func() { to = append(to, m.app.recipients(m.ids)...) })
	}
	return to, err
}

// deliver serves all recipients side by side, so that a stalled one delays no other.
func deliver(ctx context.Context, to []recipient, reach func(context.Context, *recipient) error) []ipc.Delivery {
	deliveries := make([]ipc.Delivery, len(to))
	var all sync.WaitGroup
	for i, r := range to {
		all.Go(func() {
			if err := reach(ctx, &r); err != nil {
				r.Error = ipc.Quote(err.Error())
			} else if r.Error == nil {
				r.Way = cmp.Or(r.Way, ipc.ByChannel)
			}
			deliveries[i] = r.Delivery
		})
	}
	all.Wait()
	return deliveries
}

func awaitRead(ctx context.Context, member *hub.Member) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readPatience, fmt.Errorf("it has not read the message within %s; that stays in its queue", readPatience))
	defer cancel()
	return member.AwaitRead(ctx)
}

// Send delivers a value as it is. An error means that no instance has got it.
func (s *Supervisor) Send(ctx context.Context, message ipc.Message) ([]ipc.Delivery, error) {
	line, err := hub.Line(message.Data)
	if err != nil {
		return nil, fmt.Errorf("cannot send the message: %w", err)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(line, &fields) == nil && strings.HasPrefix(ipc.Unquote(fields["type"]), channel.Reserved) {
		return nil, fmt.Errorf("the types that begin with %s are gpm's own; choose another", channel.Reserved)
	}
	to, err := s.address(message.Targets)
	return deliver(ctx, to, func(ctx context.Context, r *recipient) error {
		if r.member == nil {
			return errNotRunning
		} else if err := r.member.Post(line); err != nil {
			return err
		}
		return awaitRead(ctx, r.member)
	}), err
}

// Call asks each instance, and waits for their replies. An error means that none was asked.
func (s *Supervisor) Call(ctx context.Context, message ipc.Message) ([]ipc.Delivery, error) {
	data, err := hub.CallData(message.Data)
	if err != nil {
		return nil, fmt.Errorf("cannot send the call: %w", err)
	}
	to, err := s.address(message.Targets)
	return deliver(ctx, to, func(ctx context.Context, r *recipient) error {
		if r.member == nil {
			return errNotRunning
		}
		answer := r.member.Call(ctx, data, time.Duration(cmp.Or(message.Timeout, ipc.DefaultCallTimeout)))
		r.Data, r.Error = answer.Data, answer.Error
		return nil
	}), err
}

// JobResults receives the results of a map.
type JobResults = hub.Results

// Pool finds the app that a map is for. What it returns runs the jobs.
func (s *Supervisor) Pool(query ipc.MapQuery) (func(context.Context, io.Reader, JobResults) error, error) {
	a, err := s.one(query.Target)
	return func(ctx context.Context, jobs io.Reader, to JobResults) error { return a.hub.Map(ctx, query, jobs, to) }, err
}

// employ gives jobs to the processes that get traffic.
func (a *app) employ(servers []*process) {
	var members []*hub.Member
	for _, p := range servers {
		if p != nil {
			members = append(members, p.member)
		}
	}
	a.hub.Employ(members, a.wanted() || a.rolling != nil, time.Duration(a.current().Spec.ListenTimeout))
}

// listen handles a connection's lines. Each is handled before the next is read, so a flood fills only the child's own socket.
func (a *app) listen(p *process, conn *channel.Conn) {
	cause := conn.Serve(func(m channel.Message) {
		switch m.Type {
		case channel.KeptAlive:
			a.evener.note(conn, m.Count)
		case channel.Idle:
			a.ports.Park(m.File, time.Duration(m.KeepMS)*time.Millisecond)
		case channel.Subscribe:
			p.member.Subscribe(conn)
		case channel.Unsubscribe:
			p.member.Unsubscribe(conn)
		default:
			a.call(func() { a.heard(p, conn, m) })
		}
	}, func(e channel.Envelope) {
		if !p.member.Hear(conn, e) && a.audience.any() {
			a.emit(p, ipc.Event{Type: ipc.EventMessage, Data: bytes.Clone(e.Line)})
		}
	})
	p.member.HangUp(conn, cause)
	a.postAbout(p.key, func(*process) { a.disconnected(p, conn) })
}
