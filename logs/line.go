// Package logs captures what instances write, and reads it back merged by time.
//
// An app has one plain-text file and its archives.
// Each line has the time, the instance's index, the stream, and the text, which is kept byte for byte:
//
//	2026-01-31T09:15:04.271828Z 0 out listening on 3000
//
// It is not a supported API.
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
	// Notices is the stream that tells one reader about lines that it has missed.
	// Notices are not stored, and every query selects them.
	Notices = "notice"
)

// NoInstance stands for the index in a note about the whole app. The file has a dash.
const NoInstance = -1

const (
	timeLayout = "2006-01-02T15:04:05.000000Z"
	// A line that is longer than longestLine, or whose end comes late, is stored in pieces.
	// Each piece but the last has the continued mark after its stream.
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
	// Context is set for a line that is near a match. Apart is set for a line that follows a gap.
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

// parse reads a stored line. It reports false for a malformed line, such as one that a power cut has torn.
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
