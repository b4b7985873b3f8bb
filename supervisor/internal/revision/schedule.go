package revision

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	cron "github.com/netresearch/go-cron"

	"gpm/ipc"
	"gpm/ipc/launch"
)

// IsJob reports whether the app runs only at the times of its schedule.
func (r *Revision) IsJob() bool { return r.Spec.Schedule != "" }

// Cron is the expression of the schedule or of cron_restart, which 0 turns off.
func (r *Revision) Cron() string {
	if r.Spec.CronRestart == "0" {
		return string(r.Spec.Schedule)
	}
	return string(cmp.Or(r.Spec.Schedule, r.Spec.CronRestart))
}

// NextRun is the first time of Cron after now, or zero if there is none.
func (r *Revision) NextRun(now time.Time) time.Time {
	next, _ := nextRun(r.Cron(), now) // It has been checked, or it is empty.
	return next
}

func nextRun(expression string, now time.Time) (time.Time, error) {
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

func (r *Revision) readSchedule() error {
	key := "cron_restart"
	if r.IsJob() {
		key, r.Count = "schedule", 1
	}
	if r.Cron() == "" {
		return nil
	} else if _, err := nextRun(r.Cron(), time.Now()); err != nil {
		return &ipc.KeyError{
			Key: key,
			Err: fmt.Errorf(`%q: %w; give five fields, as in "30 4 * * mon", six with the second first, or @daily`,
				r.Cron(), err),
		}
	}
	return nil
}

// checkJob refuses nothing, as a PM2 file may have such keys for a purpose of its own.
func (r *Revision) checkJob() error {
	if r.Spec.Timeout > 0 && !r.IsJob() && !r.MayRunOnce() {
		r.Caveats = append(r.Caveats, "timeout has no effect, as it is no job; give schedule, or autorestart = false")
	}
	if r.Spec.OverdueAfter > 0 && !r.IsJob() && (r.Cron() == "" || !r.MayRunOnce()) {
		r.Caveats = append(r.Caveats, "overdue_after has no effect, as it is no scheduled job; give schedule")
	}
	return nil
}
