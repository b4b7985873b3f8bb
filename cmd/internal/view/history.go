package view

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"gpm/ipc"
)

// History prints an app's last revisions, and then the error of each that failed.
func (s Screen) History(app ipc.App) {
	rows := [][]string{{"revision", "time", "outcome", "cause", "release", "commit", "files"}}
	current := 0
	for _, a := range app.History {
		rows = append(rows, []string{
			strconv.Itoa(a.Revision), a.Time.Local().Format(time.DateTime), string(a.Outcome), printable(a.Cause),
			printable(a.Release),
			cmp.Or(printable(a.Code.ShortCommit()), "-"), cmp.Or(printable(a.Code.Checksum()), "-"),
		})
		if a.Revision == app.Revision && a.Outcome == ipc.Deployed {
			current = len(rows) - 1
		}
	}
	if current > 0 {
		rows[current][2] = s.paint(green, "current")
	}
	s.table(rows)
	for _, a := range app.History {
		if a.Error != "" {
			s.Printf("\nrevision %d: %s\n", a.Revision, printable(a.Error))
		}
		for line := range strings.Lines(a.Output) {
			s.Printf("  %s %s\n", s.paint(faint, "|"), printable(strings.TrimSuffix(line, "\n")))
		}
	}
}
