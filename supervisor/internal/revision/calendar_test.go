package revision

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestCronAcrossChangesOfTheClocks(t *testing.T) {
	const (
		newYork  = "CRON_TZ=America/New_York "    // 2027: 02:00 to 03:00 on 03-14, and 02:00 to 01:00 on 11-07
		lordHowe = "CRON_TZ=Australia/Lord_Howe " // 02:00 to 01:30 on 04-04, and 02:00 to 02:30 on 10-03
		havana   = "CRON_TZ=America/Havana "      // 00:00 to 01:00 on 03-14, and 01:00 to 00:00 on 11-07
	)
	for _, c := range []struct{ name, cron, from, want string }{
		{"repeated", newYork + "30 1 * * *", "2027-11-07T00:00", "07T05:30 08T06:30"},
		{"begun in the second pass", newYork + "30 1 * * *", "2027-11-07T06:10", "08T06:30"},
		{"at the change", newYork + "0 1,2 * * *", "2027-11-07T00:00", "07T05:00 07T07:00 08T06:00"},
		{"skipped", newYork + "30 2 * * *", "2027-03-14T00:00", "14T07:00 15T06:30"},
		{"skipped, months ahead", newYork + "30 2 14 3 *", "2026-06-01T00:00", "14T07:00 14T06:30"},
		{"skipped onto another", newYork + "0 2,3 * * *", "2027-03-14T00:00", "14T07:00 15T06:00"},
		{"hourly, back", newYork + "30 * * * *", "2027-11-07T05:00", "07T05:30 07T06:30 07T07:30"},
		{"hourly by a range", newYork + "0 0-23 * * *", "2027-11-07T04:30", "07T05:00 07T06:00 07T07:00"},
		{"hourly, forward", newYork + "@hourly", "2027-03-14T05:30", "14T06:00 14T07:00 14T08:00"},
		{"minutes of one hour", newYork + "*/30 1 * * *", "2027-11-07T05:10", "07T05:30 07T06:00 07T06:30 08T06:00"},
		{"each minute", newYork + "0 * * * * *", "2027-11-07T05:58", "07T05:59 07T06:00 07T06:01"},
		{"half an hour back", lordHowe + "45 1 * * *", "2027-04-03T12:00", "03T14:45 04T15:15"},
		{"half an hour forward", lordHowe + "15 2 * * *", "2027-10-02T12:00", "02T15:30 03T15:15"},
		{"after half an hour", lordHowe + "0 4 * * *", "2027-10-02T12:00", "02T17:00 03T17:00"},
		{"no midnight", havana + "@daily", "2027-03-13T12:00", "14T05:00 15T04:00"},
		{"two midnights", havana + "@daily", "2027-11-06T12:00", "07T04:00 08T05:00"},
		{"a leap year's end", newYork + "0 12 * * *", "2040-12-30T18:00", "31T17:00 01T17:00 02T17:00"},
		{"an interval", "@every 1h", "2027-11-07T05:10", "07T06:10 07T07:10"},
	} {
		now, err := time.Parse("2006-01-02T15:04", c.from)
		var got []string
		for range strings.Fields(c.want) {
			if err == nil {
				now, err = NextRun(c.cron, now)
			}
			got = append(got, now.UTC().Format("02T15:04"))
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v (%v), want %s", c.name, got, err, c.want)
		}
	}
}
