package logs

import (
	"testing"
	"time"
)

func TestDateFormat(t *testing.T) {
	when := time.Date(2026, 3, 1, 4, 5, 6, 78e6, time.FixedZone("", 3600))
	for format, want := range map[DateFormat]string{
		"YYYY-MM-DD HH:mm:ss.SSS Z": "2026-03-01 04:05:06.078 +01:00",
		"YY M D H h m s a A ZZ":     "26 3 1 4 4 5 6 am AM +0100",
		"d dd ddd dddd MMM MMMM":    "0 Su Sun Sunday Mar March",
		"[Day] D 2006 é [":          "Day 1 2006 é [",
	} {
		if got := format.Format(when); got != want {
			t.Errorf("%s gives %s", format, got)
		}
	}
}
