// Package bus carries the events of all apps to their readers.
package bus

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/actor"
)

// A reader misses the events that come while longestBacklog bytes wait for that reader.
// Each event counts as eventCost bytes, plus its Data.
const (
	longestBacklog = 8 << 20
	eventCost      = 256
)

// Bus carries the events of all apps to their readers. It is safe for concurrent use.
type Bus struct{ readers sync.Map }

type reader struct {
	selects      func(ipc.Event) bool
	backlog      *actor.Mailbox[ipc.Event]
	size, missed atomic.Int64
}

// Publish sends an event to the readers that select it. It never waits for a reader, and it copies the event's Data.
func (b *Bus) Publish(event ipc.Event) {
	for key := range b.readers.Range {
		switch r, _ := key.(*reader); {
		case !r.selects(event):
		case r.size.Add(int64(eventCost+len(event.Data))) > longestBacklog:
			r.missed.Add(1)
		default:
			event.Data = bytes.Clone(event.Data)
			r.backlog.Post(event)
		}
	}
}

// Read passes batches of the selected events to the function each, until ctx ends or that function fails.
// The first batch comes at once, even if empty, to show that the reader is subscribed.
func (b *Bus) Read(ctx context.Context, selects func(ipc.Event) bool, each func([]ipc.Event) error) {
	r := &reader{selects: selects, backlog: actor.NewMailbox[ipc.Event]()}
	b.readers.Store(r, nil)
	defer b.readers.Delete(r)
	for each(r.take()) == nil && ctx.Err() == nil {
		select {
		case <-r.backlog.Arrived():
		case <-ctx.Done():
		}
	}
}

func (r *reader) take() []ipc.Event {
	events := r.backlog.Take()
	r.size.Store(0)
	if missed := r.missed.Swap(0); missed > 0 {
		message := fmt.Sprintf("this reader fell behind and missed %d events", missed)
		events = append(events, ipc.Event{Time: time.Now(), Type: ipc.EventMissed, Message: message})
	}
	return events
}
