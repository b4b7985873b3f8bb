package cli

import (
	"testing"
	"time"

	"gpm/ipc"
)

func TestTimesOfDayCanMeanLastNight(t *testing.T) {
	now := time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)
	for _, test := range [][3]string{
		{"23:00", "04:00", "30 23:00 to 31 04:00"},
		{"22:00", "23:00", "30 22:00 to 30 23:00"},
		{"08:00", "18:00", "31 08:00 to 31 18:00"},
		{"08:00", "07:00", "30 08:00 to 31 07:00"},
	} {
		var query ipc.LogQuery
		query.Since, _ = parseSince(test[0], now)
		query.Until, _ = parseSince(test[1], now)
		moveToYesterday(&query, true, true, now)
		if got := query.Since.Format("2 15:04 to ") + query.Until.Format("2 15:04"); got != test[2] {
			t.Errorf("%q is read as %s", test[:2], got)
		}
	}
}
