package revision

import (
	"cmp"
	"errors"
	"time"

	cron "github.com/netresearch/go-cron"

	"gpm/ipc/launch"
)

// IsJob reports whether the app runs only at the times of its schedule.
func (r *Revision) IsJob() bool { return r.Spec.Schedule != "" }

// Cron returns the expression of schedule or of cron_restart. A cron_restart of "0" counts as none.
func (r *Revision) Cron() string {
	if r.Spec.CronRestart == "0" {
		return string(r.Spec.Schedule)
	}
	return string(cmp.Or(r.Spec.Schedule, r.Spec.CronRestart))
}

// NextRun is the first time of Cron after now, or zero if there is none.
func (r *Revision) NextRun(now time.Time) time.Time {
	next, _ := NextRun(r.Cron(), now) // The expression has been checked, or is empty.
	return next
}

// NextRun returns the first time of a cron expression after now.
func NextRun(expression string, now time.Time) (time.Time, error) {
	times, err := launch.ParseCron(expression)
	if err != nil {
		return time.Time{}, err
	}
	if fields, byTheClock := times.(*cron.SpecSchedule); byTheClock {
		times = newCalendar(expression, fields)
	}
	if next := times.Next(now); !next.IsZero() {
		return next, nil
	}
	return time.Time{}, errors.New("that time never comes")
}
