package pm2

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"gpm/ipc"
)

// sendData delivers the whole packet to an instance, as PM2 does, and not only its data field.
func (s *session) sendData(packet json.RawMessage) (any, error) {
	var fields struct {
		ID          *id
		Topic, Data json.RawMessage
	}
	if err := decode(packet, &fields); err != nil {
		return nil, err
	}
	if fields.ID == nil || fields.Topic == nil || fields.Data == nil {
		return nil, errors.New("ID, DATA or TOPIC field is missing")
	}
	return object{"success": true, "data": packet}, s.send(packet, fields.ID.target())
}

func (s *session) send(data json.RawMessage, targets ...string) error {
	deliveries, err := s.apps.Send(s.apps.Ended, ipc.Message{Targets: targets, Data: data})
	for _, d := range deliveries {
		if d.Error != nil {
			err = errors.Join(err, fmt.Errorf("%s[%d]: %s", d.App, d.Index, ipc.Unquote(d.Error)))
		}
	}
	return err
}

// trigger runs an action in the instances that have it. Their replies come on the bus.
// The count is returned before the action is sent, as the library waits for ever if the replies come first.
func (s *session) trigger(command json.RawMessage) (any, error) {
	var c struct {
		ID         *id
		Name, Msg  string
		Opts, UUID json.RawMessage
	}
	if err := decode(command, &c); err != nil {
		return nil, err
	}
	target, err := targetOf(c.Name, c.ID)
	if err != nil {
		return nil, err
	}
	if c.Opts == nil && c.UUID == nil {
		command = ipc.Quote(c.Msg)
	}
	ids, err := s.apps.WithAction([]string{target}, c.Msg)
	return earlyResult{object{"process_count": len(ids), "success": true}, func() {
		if err := s.send(command, ids...); err != nil {
			log.Printf("daemon: PM2's library could not trigger %.100q: %.500q", c.Msg, err.Error())
		}
	}}, err
}
