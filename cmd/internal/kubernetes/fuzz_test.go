package kubernetes

import (
	"regexp"
	"testing"
	"time"

	cron "github.com/netresearch/go-cron"

	"gpm/ipc"
)

// The CronJob runs in the same minutes as the job does under gpm.
func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{
		"*/15 4 * * mon-fri", "5 0 0 1,15 * 7", "0 0 */2 * 1", "0 0 1-31 * 1", "@weekly", "CRON_TZ=UTC 0 22-2 ? jan *",
		"0 0 L * *", "@every 1h", "TZ=", "0 0 , 1 0",
	} {
		f.Add(seed)
	}
	const classic = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom
	f.Fuzz(func(t *testing.T, expression string) {
		a, job := &app{export: &Export{}}, object{}
		a.Spec.Schedule = ipc.Optional(expression)
		own, err := cron.MustNewParser(classic | cron.SecondOptional | cron.Descriptor).Parse(expression)
		if a.addSchedule(job) != nil || err != nil {
			return
		}
		written, _ := job["schedule"].(text)
		if zone, has := job["timeZone"].(string); has {
			written = text("CRON_TZ="+zone+" ") + written
		}
		theirs, err := cron.MustNewParser(classic).Parse(string(written))
		if err != nil {
			t.Fatalf("%q is written as %q: %v", expression, written, err)
		}
		start := time.Date(2026, 1, 31, 9, 15, 59, 0, time.UTC)
		for now, runs := start, 0; runs < 20 && !own.Next(now).IsZero(); runs++ {
			want := own.Next(now).Truncate(time.Minute)
			if got := theirs.Next(now); !got.Equal(want) {
				t.Fatalf("%q runs at %s, and %q at %s", expression, want, written, got)
			}
			now = want.Add(7*time.Hour + 59*time.Second)
		}
	})
}

func FuzzLabel(f *testing.F) {
	for _, seed := range []string{
		"web", "../A b", "1", "é", "", "a-name-that-is-longer-than-any-that-a-CronJob-may-ever-have",
	} {
		f.Add(seed)
	}
	valid := regexp.MustCompile(`^[a-z]([a-z0-9-]{0,50}[a-z0-9])?$`)
	f.Fuzz(func(t *testing.T, name string) {
		if !valid.MatchString(label(name)) {
			t.Errorf("%q becomes %q", name, label(name))
		}
	})
}
