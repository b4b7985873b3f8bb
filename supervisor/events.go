package supervisor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/logs"
)

// A reader misses the events that come while this many bytes wait for it.
const (
	longestBacklog = 8 << 20
	eventCost      = 256
)

// audience is those who read events.
type audience struct {
	mu      sync.Mutex
	readers []*reader
}

type reader struct {
	selects func(ipc.Event) bool
	arrived chan struct{}

	backlog      []ipc.Event
	size, missed int
}

func (a *audience) any() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.readers) > 0
}

// tell never waits for a reader.
func (a *audience) tell(event ipc.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.readers {
		if !r.selects(event) {
			continue
		}
		if r.size += eventCost + len(event.Data); r.size <= longestBacklog {
			r.backlog = append(r.backlog, event)
		} else {
			r.missed++
		}
		select {
		case r.arrived <- struct{}{}:
		default:
		}
	}
}

func (a *audience) take(r *reader) (events []ipc.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if events = r.backlog; r.missed > 0 {
		events = append(events, ipc.Event{Time: time.Now(), Type: ipc.EventMissed, Message: fmt.Sprintf("this reader fell behind and missed %d events", r.missed)})
	}
	r.backlog, r.size, r.missed = nil, 0, 0
	return events
}

// Events passes on what happens to the targets until ctx ends. Its first batch is empty, and says that none will be missed from now on.
func (s *Supervisor) Events(ctx context.Context, targets []string, each func([]ipc.Event) error) error {
	indexes, err := s.Indexes(targets)
	if err != nil {
		return err
	}
	all := len(targets) == 0 || slices.Contains(targets, "all")
	r := &reader{arrived: make(chan struct{}, 1), selects: func(e ipc.Event) bool {
		some, selected := indexes[e.App]
		return all || selected && (some == nil || e.Instance != nil && slices.Contains(some, *e.Instance))
	}}
	s.audience.mu.Lock()
	s.audience.readers = append(s.audience.readers, r)
	s.audience.mu.Unlock()
	defer func() {
		s.audience.mu.Lock()
		defer s.audience.mu.Unlock()
		s.audience.readers = slices.DeleteFunc(s.audience.readers, func(other *reader) bool { return other == r })
	}()
	for each(s.audience.take(r)) == nil && ctx.Err() == nil {
		select {
		case <-r.arrived:
		case <-ctx.Done():
		}
	}
	return nil
}

// emit tells of a process, or of the app if that is nil. Unless the event is alarming, it reads only what never changes.
func (a *app) emit(p *process, event ipc.Event) {
	event.Time, event.App = time.Now(), a.name
	if p != nil {
		event.Instance, event.PID, event.Revision = new(p.Index), p.root.PID, p.Revision
	}
	a.audience.tell(event)
	a.raise(event)
}

// record also writes the event's message to the app's log.
func (a *app) record(p *process, event ipc.Event) {
	index := logs.NoInstance
	if p != nil {
		index = p.Index
	}
	a.log.Note(index, event.Message)
	a.emit(p, event)
}

// tellAddresses emits an event for each address on which a process has begun to listen.
func (a *app) tellAddresses(p *process) {
	for _, address := range a.addresses(p) {
		if !slices.Contains(p.told, address) {
			p.told = append(p.told, address)
			a.emit(p, ipc.Event{Type: ipc.EventListening, Message: "listens on " + address.String()})
		}
	}
}
