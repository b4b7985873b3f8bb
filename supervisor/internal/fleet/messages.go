package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/app"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/channel/hub"
	"gpm/supervisor/internal/events"
)

// readTimeout is how long a sender waits to hear that its message has been read.
const readTimeout = 2 * time.Second

// whyUnreachable returns the error for a recipient that has no process.
func whyUnreachable(r *app.Recipient) error {
	if r.Asleep {
		return errors.New("it sleeps; `gpm start` wakes it")
	}
	return errors.New("it does not run")
}

func (f *Fleet) recipients(targets []string) (to []app.Recipient, _ error) {
	if len(targets) == 0 {
		return nil, errNoTarget
	}
	matches, err := f.match(targets)
	for _, m := range matches {
		to = append(to, m.app.Recipients(m.ids())...)
	}
	return to, err
}

// deliver calls reach for all recipients concurrently, so that a stalled recipient delays no other.
func deliver(to []app.Recipient, reach func(*app.Recipient) error) []ipc.Delivery {
	deliveries := make([]ipc.Delivery, len(to))
	var all sync.WaitGroup
	for i, r := range to {
		all.Go(func() {
			if err := reach(&r); err != nil {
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
	unread := fmt.Errorf("it has not read the message within %s; that stays in its queue", readTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, unread)
	defer cancel()
	return member.AwaitRead(ctx)
}

// Send delivers a JSON value, unchanged, to each instance of the targets.
func (f *Fleet) Send(ctx context.Context, message ipc.Message) ([]ipc.Delivery, error) {
	line, err := ipc.MessageLine(message.Data)
	if err != nil {
		return nil, fmt.Errorf("cannot send the message: %w", err)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(line, &fields) == nil && strings.HasPrefix(ipc.Unquote(fields["type"]), channel.Reserved) {
		return nil, fmt.Errorf("the types that begin with %s are gpm's own; choose another", channel.Reserved)
	}
	to, err := f.recipients(message.Targets)
	return deliver(to, func(r *app.Recipient) error {
		if r.Member == nil {
			return whyUnreachable(r)
		}
		if err := r.Member.Post(line); err != nil {
			return err
		}
		return awaitRead(ctx, r.Member)
	}), err
}

// Call sends a call to each instance of the targets, and waits for the replies.
func (f *Fleet) Call(ctx context.Context, message ipc.Message) ([]ipc.Delivery, error) {
	data, err := hub.CallData(message.Data)
	if err != nil {
		return nil, fmt.Errorf("cannot send the call: %w", err)
	}
	to, err := f.recipients(message.Targets)
	return deliver(to, func(r *app.Recipient) error {
		if r.Member == nil {
			return whyUnreachable(r)
		}
		answer := r.Member.Call(ctx, data, time.Duration(cmp.Or(message.Timeout, ipc.DefaultCallTimeout)))
		r.Data, r.Error = answer.Data, answer.Error
		return nil
	}), err
}

// Configure changes the config of one app, and says how each instance has been told.
func (f *Fleet) Configure(ctx context.Context, change ipc.ConfigChange) (*ipc.ConfigResult, error) {
	a, err := f.One(change.Target)
	if err != nil {
		return nil, err
	}
	result := &ipc.ConfigResult{App: a.Name, Deliveries: []ipc.Delivery{}}
	if result.Changed, err = a.Configure(change); err != nil {
		return nil, events.Failure(a.Name, err)
	}
	result.Version = a.View().Config.Version
	if !result.Changed {
		return result, nil
	}
	result.Deliveries = deliver(a.Recipients(nil), func(r *app.Recipient) error {
		err := hub.ErrNotListening
		if r.Member != nil {
			err = awaitRead(ctx, r.Member)
		}
		if !errors.Is(err, hub.ErrNotListening) {
			return err
		}
		r.Way = ipc.ByFile
		if r.Signalled {
			r.Way = ipc.BySignal
		}
		return nil
	})
	return result, nil
}

// Events calls each with the targets' events, until ctx ends.
func (f *Fleet) Events(ctx context.Context, targets []string, each func([]ipc.Event) error) error {
	indexes, err := f.Indexes(targets)
	if err != nil {
		return err
	}
	all := len(targets) == 0 || slices.Contains(targets, "all")
	f.daemon.ReadEvents(ctx, func(e ipc.Event) bool {
		some, selected := indexes[e.App]
		return all || selected && (some == nil || e.Instance != nil && slices.Contains(some, *e.Instance))
	}, each)
	return nil
}
