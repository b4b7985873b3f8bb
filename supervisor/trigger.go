package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
)

// Trigger runs an action of tx2 or @pm2/io in the instances that have it, and waits for their replies.
// An error means that no instance has got the action.
func (s *Supervisor) Trigger(ctx context.Context, t ipc.Trigger) (deliveries []ipc.Delivery, _ error) {
	ids, err := s.WithAction(t.Targets, t.Action)
	if err != nil {
		return nil, err
	}
	message := ipc.Message{Targets: ids, Data: ipc.Quote(t.Action)}
	if t.Parameters != "" {
		message.Data, _ = json.Marshal(map[string]string{"msg": t.Action, "opts": t.Parameters}) // Text always encodes.
	}
	patience := cmp.Or(t.Timeout, ipc.DefaultCallTimeout)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(patience))
	defer cancel()
	awaited := func(d ipc.Delivery) bool { return d.Error == nil && d.Data == nil }
	var unsent error
	err = s.Events(ctx, ids, func(events []ipc.Event) error {
		if deliveries == nil { // From now on no reply is missed.
			deliveries, unsent = s.Send(ctx, message)
		}
		for _, event := range events {
			takeReply(deliveries, &event, t.Action)
		}
		if !slices.ContainsFunc(deliveries, awaited) {
			cancel()
		}
		return nil
	})
	for i, d := range deliveries {
		if awaited(d) {
			deliveries[i].Way, deliveries[i].Error = "", ipc.Quote("it has not replied within "+patience.String())
		}
	}
	return deliveries, cmp.Or(err, unsent)
}

func takeReply(deliveries []ipc.Delivery, event *ipc.Event, action string) {
	var reply struct {
		Type string
		Data struct {
			Action string `json:"action_name"`
			Return json.RawMessage
		}
	}
	if json.Unmarshal(event.Data, &reply) != nil || reply.Type != ipc.CustomReply || reply.Data.Action != action {
		return
	}
	if reply.Data.Return == nil {
		reply.Data.Return = json.RawMessage("null")
	}
	for i, d := range deliveries {
		if d.PID == event.PID { // A busy instance may reply without having confirmed the message.
			deliveries[i].Way, deliveries[i].Data, deliveries[i].Error = ipc.ByChannel, reply.Data.Return, nil
		}
	}
}

// WithAction returns the ids of the targets' instances that have an action. It fails if there are none.
func (s *Supervisor) WithAction(targets []string, action string) (ids []string, _ error) {
	if len(targets) == 0 {
		return nil, errors.New("no app was named; give a name, an id or all")
	}
	apps, err := s.Apps(targets, false)
	var others []string
	for _, app := range apps {
		for _, instance := range app.Totals() {
			names := cmp.Or(instance.Custom, new(ipc.Custom)).ActionNames()
			others = append(others, names...)
			if slices.Contains(names, action) {
				ids = append(ids, strconv.Itoa(instance.ID))
			}
		}
	}
	slices.Sort(others)
	switch {
	case err != nil || ids != nil:
		return ids, err
	case others == nil:
		return nil, errors.New("no instance that runs has an action; an app declares one with tx2 or @pm2/io")
	}
	return nil, fmt.Errorf("no instance has the action %q; there are %s", action, events.Join(slices.Compact(others)))
}
