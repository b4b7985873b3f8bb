package resolve

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

func FuzzHealthCheck(f *testing.F) {
	for _, seed := range []string{
		"/healthz", "HTTP://localhost:9090/a?b", "http://localhost:99999/", "http://localhost:0", "http:", "tcp:80",
		":80", "test -f ok", "/%zz", " ",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, check string) {
		r := resolver{&revision.Revision{Cwd: "/", Env: ipc.Env{"PORT": "3000"}}}
		r.Spec.HealthCheck = check
		if r.readHealthCheck() != nil {
			return
		}
		if r.Checked() == (strings.TrimSpace(check) == "") || r.Health.URL != "" && r.Health.Command != "" {
			t.Errorf("%q is %+v", check, r.Health)
		}
		if r.Health.URL == "" {
			return
		}
		parsed, err := url.Parse(r.Health.URL)
		if err != nil || parsed.Scheme != "http" || r.Health.Port == 0 ||
			parsed.Port() != "" && strings.TrimLeft(parsed.Port(), "0") != strconv.Itoa(int(r.Health.Port)) {
			t.Errorf("%q is %+v, %v", check, r.Health, err)
		}
	})
}

func FuzzListen(f *testing.F) {
	f.Add("web=3000", "unix:a=b.sock")
	f.Add("a:b=80", "=80")
	f.Add("80", "x=*:80")
	f.Fuzz(func(t *testing.T, first, second string) {
		r := resolver{&revision.Revision{}}
		r.Spec.Cwd = "/srv"
		r.Spec.Listen = ipc.List{first, second}
		if r.readListen() != nil {
			return
		}
		a, b := r.Sockets[0], r.Sockets[1]
		// LISTEN_FDNAMES has colons between them.
		if a.Address == b.Address || a.Name == "" || strings.ContainsAny(a.Name+b.Name, ":\x00\n") {
			t.Errorf("%q and %q are %+v", first, second, r.Sockets)
		}
	})
}

// A time that is not in the future would run a job without end.
func FuzzSchedule(f *testing.F) {
	for _, seed := range []string{
		"30 4 * * mon", "*/5 * * * * *", "@DAILY", "@every 0s", "@every -1h", "0 0 30 2 *", "0 0 L * *", "0 0 * * 1#5",
		"TZ=", "CRON_TZ=UTC", "*/0 * * * *",
	} {
		f.Add(seed)
	}
	now := time.Date(2026, 1, 31, 9, 15, 0, 5e8, time.UTC)
	f.Fuzz(func(t *testing.T, expression string) {
		if next, err := revision.NextRun(expression, now); err == nil && !next.After(now) {
			t.Errorf("%q comes next at %s", expression, next)
		}
	})
}
