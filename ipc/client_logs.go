package ipc

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	// DefaultLogLines is how many lines of history a reader gets by default.
	DefaultLogLines = 15
	// AllLogLines asks for the whole history.
	AllLogLines = -1
	// MaxLogContext is the most lines before or after a match.
	MaxLogContext = 1000
)

// LogQuery selects log lines.
type LogQuery struct {
	Targets []string
	Lines   int       // how many lines of history
	Since   time.Time // where history begins
	Streams []string  // all, if empty
	Grep    string    // a regular expression that the text must match
	Follow  bool

	Until         time.Time // where history ends; nothing is followed then
	Before, After int       // how many lines around each match
}

// Logs calls each for every line that the query selects, in order of time.
// If a new daemon takes over while the client follows, the client resumes where it was.
func (c *Client) Logs(ctx context.Context, query LogQuery, each func(LogLine) error) error {
	// The lines of one write share their time, so a place in a log is a time and a count.
	type place struct {
		time  time.Time
		count int
	}
	reached := map[string]place{}
	resume := time.Now()
	for resumed := false; ; resumed = true {
		repeats := map[string]int{}
		err := c.readLogs(ctx, query, func(line LogLine) error {
			if line.Stream == "notice" {
				return each(line)
			}
			last := reached[line.App]
			switch {
			case line.Time.Equal(last.time):
				repeats[line.App]++
			case resumed && repeats[line.App] == 0 && line.Time.Before(last.time):
				return nil
			default:
				last = place{time: line.Time}
				repeats[line.App] = 1
			}
			if repeats[line.App] <= last.count {
				return nil
			}
			reached[line.App] = place{line.Time, repeats[line.App]}
			// Apps' lines are not sent in strict order.
			if overlap := line.Time.Add(-time.Second); overlap.After(resume) {
				resume = overlap
			}
			return each(line)
		})
		if !query.Follow || !errors.Is(err, ErrInterrupted) {
			return err
		}
		query.Since = resume
		query.Lines = AllLogLines
	}
}

func (c *Client) readLogs(ctx context.Context, query LogQuery, each func(LogLine) error) error {
	values := url.Values{
		"target": query.Targets, "stream": query.Streams, "grep": {query.Grep},
		"lines": {strconv.Itoa(query.Lines)}, "follow": {strconv.FormatBool(query.Follow)},
	}
	if !query.Since.IsZero() {
		values.Set("since", query.Since.Format(time.RFC3339Nano))
	}
	if !query.Until.IsZero() {
		values.Set("until", query.Until.Format(time.RFC3339Nano))
	}
	values.Set("before", strconv.Itoa(query.Before))
	values.Set("after", strconv.Itoa(query.After))
	return stream(ctx, c, http.MethodGet, "logs?"+values.Encode(), nil, each)
}
