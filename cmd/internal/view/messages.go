package view

import (
	"cmp"
	"fmt"
	"time"

	"gpm/ipc"
)

var wayText = map[ipc.Way]string{
	ipc.ByChannel: "delivered",
	ipc.BySignal:  "signalled to read $GPM_CONFIG",
	ipc.ByFile:    "$GPM_CONFIG is replaced; it does not listen for messages",
}

// Delivery prints what became of a message to one instance, or its reply.
func (s Screen) Delivery(d ipc.Delivery) {
	subject := subjectOf(d.App, &d.Index)
	if d.Error != nil {
		s.Failure(&ipc.Error{App: subject, Message: ipc.Unquote(d.Error)})
	} else {
		s.Printf("%s: %s\n", subject, printable(cmp.Or(string(d.Data), wayText[d.Way])))
	}
}

// Event prints an event on one line.
func (s Screen) Event(e ipc.Event) {
	text := cmp.Or(e.Message, string(e.Data))
	if text == "" && e.PID != 0 {
		text = fmt.Sprint("pid ", e.PID)
	} else if text == "" {
		text = fmt.Sprint("revision ", e.Revision)
	}
	s.Printf("%s %-13s %s %s\n",
		s.paint(faint, e.Time.Local().Format("15:04:05.000")), e.Type, subjectOf(e.App, e.Instance), printable(text))
}

// Tally counts the calls of `gpm map`, on one line of a terminal.
type Tally struct {
	Screen
	Done, Failed int

	shown time.Time
}

// Count adds the result of one call.
func (t *Tally) Count(result ipc.JobResult) {
	t.Done++
	if result.Error != nil {
		t.Failed++
	}
}

// Show prints the counts, and returns the cursor to the start of the line, so that the next result overwrites them.
func (t *Tally) Show() {
	if t.terminal && time.Since(t.shown) > 100*time.Millisecond {
		t.shown = time.Now()
		t.Printf("%d done, %d failed\r", t.Done, t.Failed)
	}
}

// Clear removes the line.
func (t *Tally) Clear() {
	if !t.shown.IsZero() {
		t.Printf("\x1b[K")
	}
}
