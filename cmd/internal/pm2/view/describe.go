package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpm/cmd/internal/view"
	"gpm/ipc/shell"
)

// Describe prints one process as `pm2 describe` does. Variables may be secrets, so they are shown only with showEnv.
func Describe(s view.Screen, p Process, showEnv bool) {
	s.Line(fmt.Sprintf(" Describing process with id %d - name %s ", p.ID, p.Name))
	facts(p).print(s)
	section := func(title string, t table) {
		if len(t.rows) > 0 {
			s.Line(" " + title + " ")
			t.print(s)
		}
	}
	section("Actions available", actions(p))
	section("Code metrics value", metrics(p))
	if showEnv {
		var variables table
		for _, name := range slices.Sorted(maps.Keys(p.App.Env)) {
			variables.add(name, p.App.Env[name])
		}
		section("Environment", variables)
	}
	s.Line("")
	s.Line(fmt.Sprintf(" Use `pm2 logs %s [--lines 1000]` to display logs", shell.Quote(p.Name)))
	s.Line(fmt.Sprintf(" Use `pm2 env %d` to display environment variables", p.ID))
}

func facts(p Process) *table {
	t := new(table)
	spec := &p.App.Spec
	t.add("status", p.status())
	t.add("name", p.Name)
	t.add("namespace", p.Namespace)
	t.add("version", p.setting("version"))
	t.add("restarts", p.Restarts)
	if spec.MaxMemoryRestart > 0 {
		t.add("max memory restart", int64(spec.MaxMemoryRestart))
	}
	if spec.CronRestart != "" {
		t.add("cron restart", string(spec.CronRestart))
	}
	t.add("uptime", p.uptime())
	if spec.LogFile != "" {
		t.add("entire log path", p.setting("pm_log_path"))
	}
	t.add("script path", p.setting("pm_exec_path"))
	t.add("script args", cmp.Or(strings.Join(spec.Args, " "), none))
	t.add("error log path", p.setting("pm_err_log_path"))
	t.add("out log path", p.setting("pm_out_log_path"))
	t.add("pid path", p.setting("pm_pid_path"))
	t.add("interpreter", p.setting("exec_interpreter"))
	t.add("interpreter args", cmp.Or(strings.Join(spec.InterpreterArgs, " | "), none))
	t.add("script id", p.ID)
	t.add("exec cwd", p.setting("pm_cwd"))
	t.add("exec mode", p.setting("exec_mode"))
	t.add("node.js version", p.setting("node_version"))
	t.add("node env", cmp.Or(p.App.Env["NODE_ENV"], none))
	t.add("watch & reload", p.watching("✔", "✘"))
	t.add("unstable restarts", p.Unstable)
	t.add("created at", p.App.Created.UTC().Format(isoTime))
	return t
}

func actions(p Process) (t table) {
	for _, action := range decoded[[]map[string]any](p.Settings["axm_actions"]) {
		t.add(fmt.Sprint(action["action_name"]))
	}
	return t
}

func metrics(p Process) (t table) {
	all := decoded[map[string]struct {
		Value json.RawMessage
		Unit  string
	}](p.Settings["axm_monitor"])
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.add(name, strings.TrimSpace(strings.Trim(string(all[name].Value), `"`)+" "+all[name].Unit))
	}
	return t
}

// decoded reads a setting as a script reads it from jlist.
func decoded[T any](setting any) (value T) {
	data, _ := json.Marshal(setting)
	_ = json.Unmarshal(data, &value) // A value of another shape is not shown.
	return value
}
