package view

import (
	"cmp"
	"encoding/json"

	"gpm/cmd/internal/view"
	"gpm/ipc"
	"gpm/logs"
)

const isoTime = "2006-01-02T15:04:05.000Z"

// Stream prints logs as pm2-runtime does: by default, what the apps wrote, on the stream that they wrote it to.
type Stream struct {
	Out, Err view.LogPrinter
	// JSON prints an object for each line, and Formatted puts its origin before it.
	JSON, Formatted bool
	// Stamps holds the time format of each app that asks for timestamps.
	Stamps map[string]logs.DateFormat
}

// Line prints one log line.
func (s *Stream) Line(line ipc.LogLine) error {
	if s.JSON {
		return s.object(line)
	}
	printer := &s.Out
	printer.Raw = false
	printer.Timestamp = "YYYY-MM-DD-HH:mm:ssZZ"
	if !printer.Fields {
		if line.Stream == logs.Err && !s.Formatted {
			printer = &s.Err
		}
		printer.Raw = !s.Formatted && line.Stream != logs.Notes
		printer.Timestamp = ""
		if stamp := s.Stamps[line.App]; stamp != "" {
			printer.Timestamp = stamp + ":"
		}
	}
	return printer.Line(line)
}

func (s *Stream) object(line ipc.LogLine) error {
	stamp := line.Time.UTC().Format(isoTime)
	if format := s.Stamps[line.App]; format != "" {
		stamp = format.Format(line.Time.Local())
	}
	encoder := json.NewEncoder(s.Out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		Message   string `json:"message"`
		Timestamp string `json:"timestamp"`
		Type      string `json:"type"`
		ID        int    `json:"process_id"`
		App       string `json:"app_name"`
	}{cmp.Or(line.Text, string(line.Bytes)), stamp, line.Stream, line.Instance, line.App})
}
