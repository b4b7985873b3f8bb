package kubernetes

import (
	"errors"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"gpm/ipc/launch"
)

// star is the bit that marks a cron field written as *.
const star = 1 << 63

// addSchedule gives a CronJob the same times in Kubernetes' narrower syntax, or refuses.
func (a *app) addSchedule(job object) error {
	parsed, err := launch.ParseCron(string(a.Spec.Schedule))
	if err != nil {
		return err
	}
	times, isCalendar := parsed.(*cron.SpecSchedule)
	switch {
	case !isCalendar:
		return errors.New(`a CronJob goes by the clock; give five fields, as in "*/5 * * * *"`)
	case times.Next(time.Now()).IsZero():
		return errors.New("that time never comes")
	case len(times.DomConstraints)+len(times.DowConstraints) > 0:
		return errors.New("a CronJob has no L and no #; run the job on more days, and have it check the date")
	case !times.DowOrDom && (times.Dom|times.Dow)&star == 0:
		return errors.New("a CronJob runs when either day field matches; give one, and have the job check the other")
	case bits.OnesCount64(times.Second) > 1:
		return errors.New("a CronJob runs at most once a minute; give five fields, or make it an app that loops")
	case times.Second != 1:
		a.note("schedule", "Kubernetes has no seconds, so it runs at the start of the minute")
	}
	fields := []string{
		field(times.Minute, 0, 59),
		field(times.Hour, 0, 23),
		field(times.Dom, 1, 31),
		field(times.Month, 1, 12),
		field(times.Dow, 0, 6),
	}
	if slices.Contains(fields, "") {
		return errors.New("a field has only commas; give it a value or a star")
	}
	job["schedule"] = text(strings.Join(fields, " "))
	if times.Location == time.Local {
		a.note("schedule", "it is in the cluster's time zone, most often UTC; begin it with CRON_TZ=ZONE")
	} else {
		job["timeZone"] = times.Location.String()
	}
	return nil
}

// field writes a cron field's values as numbers and ranges.
// A full set becomes * only if it was written as *, because a star changes how the two day fields combine.
func field(set uint64, first, last int) string {
	if set&star != 0 {
		return "*"
	}
	var items []string
	for n := first; n <= last; n++ {
		run := min(bits.TrailingZeros64(^(set >> n)), last-n+1)
		switch {
		case run == 1:
			items = append(items, strconv.Itoa(n))
		case run > 1:
			items = append(items, strconv.Itoa(n)+"-"+strconv.Itoa(n+run-1))
			n += run
		}
	}
	return strings.Join(items, ",")
}
