// Package logs captures what instances write, and reads it back merged by time.
//
// An app has one plain-text file, and its archives. Each of its lines is the time, the instance's
// index, the stream and the text, which is kept byte for byte:
//
//	2026-01-31T09:15:04.271828Z 0 out listening on 3000
package logs

import (
	"bytes"
	"strconv"
	"time"
)

// The streams.
const (
	Out   = "out"
	Err   = "err"
	Notes = "gpm"
	// Notices tell one reader what it does not get. They are in no file, and every query selects them.
	Notices = "notice"
)

// NoInstance stands for the index in a note about the whole app. The file has a dash.
const NoInstance = -1

const (
	timeLayout = "2006-01-02T15:04:05.000000Z"
	// A longer line, or one whose end is late, is stored in pieces, whose stream is followed by continued.
	longestLine = 1 << 20
	continued   = "+"
)

// Line is one line of a log. Its Text is valid only until the next line is read.
type Line struct {
	Time     time.Time
	App      string
	Instance int
	Stream   string
	Text     []byte
	Partial  bool // the line goes on in the stream's next piece
	// Context is set for a line around a match, and Apart if lines have been left out before this one.
	Context, Apart bool
}

func appendPrefix(to []byte, now time.Time, instance int, stream string) []byte {
	to = append(now.UTC().AppendFormat(to, timeLayout), ' ')
	if instance == NoInstance {
		to = append(to, '-')
	} else {
		to = strconv.AppendInt(to, int64(instance), 10)
	}
	return append(append(append(to, ' '), stream...), ' ')
}

// parse reports false for what gpm did not write whole, such as a line that a power cut tore.
func parse(app string, raw []byte) (Line, bool) {
	stamp, rest, _ := bytes.Cut(raw, []byte{' '})
	index, rest, _ := bytes.Cut(rest, []byte{' '})
	stream, text, whole := bytes.Cut(rest, []byte{' '})
	stream, partial := bytes.CutSuffix(stream, []byte(continued))
	line := Line{App: app, Instance: NoInstance, Stream: string(stream), Text: text, Partial: partial}
	err := line.Time.UnmarshalText(stamp)
	if err == nil && string(index) != "-" {
		line.Instance, err = strconv.Atoi(string(index))
	}
	return line, whole && err == nil
}
