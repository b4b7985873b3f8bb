package channel

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"gpm/ipc"
)

// A line has at most one effect, and what is passed on can be read by whoever gets it inside an event.
func FuzzLine(f *testing.F) {
	for _, seed := range []string{
		`"ready"`, `{"type":"reply","id":1,"data":[]}`, `{"type":"gpm:listen","port":80}`,
		`{"type":"gpm:listen","port":-1}`, `{"type":"gpm:ping","id":1}`,
		`{"type":"gpm:ack"}`, `{"type":7}`, "null", "{", "", "\"\xff\"",
		strings.Repeat("[", 10000) + strings.Repeat("]", 10000),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		c, effects := &Conn{queued: 1}, 0 // It seems to have a writer, so answers stay in the queue.
		c.dispatch(line, func(m Message) {
			effects++
			if m.Type != Ready && !strings.HasPrefix(m.Type, Reserved) {
				t.Errorf("%q is obeyed", line)
			}
		}, func(e Envelope) {
			event, err := json.Marshal(ipc.Event{Data: e.Line})
			isJSON := json.Valid(event)
			effects++
			if err != nil || !isJSON || !utf8.Valid(event) ||
				!bytes.Equal(e.Line, line) || strings.HasPrefix(e.Type, Reserved) {
				t.Errorf("%.80q is passed on: %v", line, err)
			}
		})
		if effects+len(c.queue) > 1 || len(line) > 0 && !json.Valid(line) && len(c.queue) == 0 {
			t.Errorf("%q has %d effects and %d answers", line, effects, len(c.queue))
		}
	})
}
