package resolve

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"gpm/ipc"
	"gpm/ipc/launch"
	"gpm/supervisor/internal/revision"
)

func (r resolver) readSchedule() error {
	key := "cron_restart"
	if r.IsJob() {
		key = "schedule"
		r.Count = 1
	}
	if r.Cron() == "" {
		return nil
	}
	if _, err := revision.NextRun(r.Cron(), time.Now()); err != nil {
		return &ipc.KeyError{
			Key: key,
			Err: fmt.Errorf(`%q: %w; give five fields, as in "30 4 * * mon", six with the second first, or @daily`,
				r.Cron(), err),
		}
	}
	if caveat := r.zoneCaveat(key); caveat != "" {
		r.Caveats = append(r.Caveats, caveat)
	}
	return nil
}

// zoneCaveat says which zone the times are in, if the app has a TZ and the expression names no zone.
// The app's TZ may be meant only for its own clock, so gpm does not guess.
func (r resolver) zoneCaveat(key string) string {
	zone := r.Env["TZ"]
	parsed, _ := launch.ParseCron(r.Cron()) // readSchedule has checked the expression.
	times, byTheClock := parsed.(*cron.SpecSchedule)
	if zone == "" || !byTheClock || times.Location != time.Local {
		return ""
	}
	if zone == os.Getenv("TZ") && slices.Contains(r.Inherited(), "TZ") {
		return "" // The app and the daemon have the zone of one shell.
	}
	return fmt.Sprintf("%s goes by the daemon's time zone (%s), whatever the app's TZ=%s says; "+
		`to choose the zone, write "CRON_TZ=%s %s"`,
		key, time.Now().Format("MST, UTC-07:00"), zone, nameOfZone(zone), strings.TrimSpace(r.Cron()))
}

// nameOfZone returns what CRON_TZ takes for a value of TZ, which may also be a path or a POSIX rule.
func nameOfZone(zone string) string {
	zone = strings.TrimPrefix(zone, ":")
	if _, err := time.LoadLocation(zone); err != nil {
		return "Area/City"
	}
	return zone
}

// checkJob warns of job keys that have no effect. It refuses none, as a PM2 file may use such keys for another purpose.
func (r resolver) checkJob() error {
	if r.Spec.Timeout > 0 && !r.IsJob() && !r.MayRunOnce() {
		r.Caveats = append(r.Caveats, "timeout has no effect, as it is no job; give schedule, or autorestart = false")
	}
	if r.Spec.OverdueAfter > 0 && !r.IsJob() && (r.Cron() == "" || !r.MayRunOnce()) {
		r.Caveats = append(r.Caveats, "overdue_after has no effect, as it is no scheduled job; give schedule")
	}
	return nil
}
