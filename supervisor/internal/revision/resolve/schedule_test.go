package resolve

import (
	"strings"
	"testing"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// cronie needs both day fields to match if the first character of either is a star, and otherwise one.
func TestDayFieldsCombineAsInCronie(t *testing.T) {
	for days, want := range map[string]string{ // 2027-01-01 is a Friday.
		"*/2 * mon":      "01-11 01-25 02-01",
		"1-31/2 * mon":   "01-03 01-04 01-05",
		"13 * */2":       "02-13 03-13 04-13",
		"13 * */7":       "06-13 02-13 08-13",
		"*/10,4 * mon":   "01-04 01-11 02-01",
		"4,*/10 * mon":   "01-04 01-11 01-18",
		"4,* * mon":      "01-02 01-03 01-04",
		"*/2 * */3":      "01-03 01-09 01-13",
		"* * mon":        "01-04 01-11 01-18",
		"13 * fri":       "01-08 01-13 01-15",
		"13 * &fri":      "08-13 10-13 04-13",
		"*/28 feb tue":   "02-01 02-29 02-01",
		"*/15 jan-dec *": "01-16 01-31 02-01",
	} {
		now := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
		var got []string
		for range 3 {
			var err error
			if now, err = revision.NextRun("CRON_TZ=UTC 0 0 "+days, now); err != nil {
				t.Errorf("%s: %v", days, err)
			}
			got = append(got, now.Format("01-02"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", days, got, want)
		}
	}
}

func TestAnAppWithATZIsToldTheZoneOfItsSchedule(t *testing.T) {
	for _, c := range []struct{ zone, times, want string }{
		{"Asia/Tokyo", "0 4 * * *", `"CRON_TZ=Asia/Tokyo 0 4 * * *"`},
		{"Asia/Tokyo", "@daily", `"CRON_TZ=Asia/Tokyo @daily"`},
		{"JST-9", "@daily", `"CRON_TZ=Area/City @daily"`},
		{"Asia/Tokyo", "CRON_TZ=UTC 0 4 * * *", ""},
		{"Asia/Tokyo", "@every 1h", ""},
		{"", "0 4 * * *", ""},
	} {
		for _, key := range []string{"schedule", "cron_restart"} {
			r := revision.Revision{Env: ipc.Env{"TZ": c.zone}}
			if err := r.Spec.Apply(ipc.Settings{key: c.times}); err != nil {
				t.Fatal(err)
			}
			err := (resolver{&r}).readSchedule()
			said := strings.Join(r.Caveats, "")
			if err != nil || !strings.Contains(said, c.want) || (said == "") != (c.want == "") {
				t.Errorf("%s %v: %q, %v", key, c, said, err)
			}
		}
	}
}
