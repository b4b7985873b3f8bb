package pm2

import (
	"encoding/json"
	"testing"
	"time"

	"gpm/ipc/launch"
)

// Values are JSON. One that is taken as it is has no warning, and any other has one.
func TestTake(t *testing.T) {
	for _, row := range [][3]string{
		{"instances", `"2x"`, `2`}, {"instances", `2.5`, `2`}, {"instances", `"auto"`, `"max"`},
		{"instances", `""`, `"max"`}, {"instances", `"-1 "`}, {"instances", `true`}, {"instances", `"99999x"`},
		{"kill_timeout", `-1`, `null`}, {"kill_timeout", `"5s"`}, {"kill_timeout", `"3000x"`},
		{"kill_timeout", `[5]`, `5`}, {"kill_timeout", `"NaN"`, `null`}, {"listen_timeout", `"0"`, `null`},
		{"min_uptime", `9007199254740991`, `"365d"`}, {"max_restarts", `2.5`, `3`}, {"max_restarts", `-1`},
		{"port", `"80.0"`, `80`}, {"port", `"NaN"`, `null`}, {"port", `70000`}, {"port", `""`, `null`},
		{"stop_exit_codes", `["1x", 256, 0]`, `[1,0]`}, {"stop_exit_codes", `-1`, `null`}, {"stop_exit_codes", `"1x"`},
		{"log_type", `"raw"`, `null`}, {"namespace", `""`, `null`}, {"out_file", `""`},
		{"env", `"production"`, `null`}, {"env_test", `"A=1"`, `null`},
		{"args", `["-p", null]`, `["-p","null"]`}, {"watch", `["src", null]`, `["src"]`},

		{"cron_restart", `"*/60 */24 */31 */12 *"`, `"0 0 1 1 *"`},
		{"cron_restart", `"*/60 10-20/30 * * * */8"`, `"0 10 * * * 0"`},
		{"cron_restart", `"*/5* * 0/2 * *"`, `"*/5 * */2 * *"`},
		{"cron_restart", `"0 0 13 * fri"`, `"0 0 13 * &fri"`},
		{"cron_restart", `"0 0 29 2 1"`, `"0 0 29 2 &1"`},
		{"cron_restart", `"0 0 31 2 *"`, `null`},
		{"cron_restart", `"0 0 13 * &fri"`}, {"cron_restart", `"0  0 * * fri"`}, {"cron_restart", `"0 0 1 * ?"`},
		{"cron_restart", `"*/61 * * * *"`}, {"cron_restart", `"@weekly"`}, {"cron_restart", `"0"`},
	} {
		var value, want any
		if err := json.Unmarshal([]byte(row[1]), &value); err != nil {
			t.Fatal(err)
		} else if json.Unmarshal([]byte(row[2]), &want) != nil {
			want = value
		}
		if taken, warning := ConvertValue(row[0], value); show(taken) != show(want) || (warning == "") != (row[2] == "") {
			t.Errorf("%s: %s became %s, with the warning %q", row[0], row[1], show(taken), warning)
		}
	}
}

func TestDayFields(t *testing.T) {
	now := time.Date(2026, 4, 1, 12, 0, 0, 0, time.Local)
	for line, want := range map[string]string{
		"0 0 13 * fri": "2026-04-03", "0 0 13 * &fri": "2026-11-13", "0 0 29 2 &mon": "2044-02-29",
	} {
		if times, err := launch.ParseCron(line); err != nil || times.Next(now).Format(time.DateOnly) != want {
			t.Errorf("%q does not come on %s: %v", line, want, err)
		}
	}
}

func FuzzTakenCronLinesParse(f *testing.F) {
	f.Add("*/60 0 1-7 * mon")
	f.Fuzz(func(t *testing.T, line string) {
		if taken, _ := ConvertValue("cron_restart", line); taken != nil && taken != line {
			text, _ := taken.(string)
			if _, err := launch.ParseCron(text); err != nil {
				t.Errorf("%q became %q: %v", line, taken, err)
			}
		}
	})
}
