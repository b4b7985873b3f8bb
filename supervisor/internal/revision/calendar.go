package revision

import (
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// calendar finds the times of a cron expression across changes of the clocks, by the rules of Vixie cron.
// It keeps no state, so a daemon that starts within a repeated hour finds the same times as the daemon before it.
type calendar struct {
	readings cron.SpecSchedule // the expression, for a clock whose offset never changes
	zone     *time.Location
	// rhythm is set if the expression covers every hour or every minute. Such a job runs whenever the clock shows a
	// matching time. Any other job runs once for each time of day, even if the clocks repeat or skip that time.
	rhythm bool
}

func newCalendar(expression string, times *cron.SpecSchedule) calendar {
	const everyMinute, everyHour = 1<<60 - 1, 1<<24 - 1
	c := calendar{readings: *times, zone: times.Location}
	c.readings.Location = time.UTC
	c.rhythm = times.Minute&everyMinute == everyMinute || times.Hour&everyHour == everyHour
	if fields := strings.Fields(expression); len(fields) >= 5 {
		minute, hour := fields[len(fields)-5], fields[len(fields)-4]
		c.rhythm = c.rhythm || minute[0] == '*' || hour[0] == '*'
	}
	return c
}

// Next returns the first time after now, or zero if no time comes.
// It searches one span of constant UTC offset after another.
func (c calendar) Next(now time.Time) time.Time {
	at := now.In(c.zone)
	from := reading(at)
	if start, _ := at.ZoneBounds(); !c.rhythm && !start.IsZero() {
		from = later(from, reading(start.Add(-1)))
	}
	for {
		due := c.readings.Next(from)
		if due.IsZero() {
			return due
		}
		next := later(at, at.Add(due.Sub(reading(at))))
		end := endOfSpan(at)
		if end.IsZero() || next.Before(end) {
			return next.In(now.Location())
		}
		at = end
		if c.rhythm {
			from = reading(at).Add(-1)
		}
	}
}

// reading is what a clock in t's zone shows.
func reading(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

func endOfSpan(t time.Time) time.Time {
	_, end := t.ZoneBounds()
	if !end.IsZero() && !end.After(t) { // Beyond a zone's table of changes, Go ends a leap year one day early.
		return t.Add(24 * time.Hour)
	}
	return end
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
