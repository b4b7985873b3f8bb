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

// Describe prints one process. The values of its variables, which may be secrets, come only with showEnv.
func Describe(s view.Screen, p Process, showEnv bool) {
	s.Line(fmt.Sprintf(" Describing process with id %d - name %s ", p.ID, p.Name))
	facts(p).print(s)
	section := func(title string, g grid) {
		if len(g.rows) > 0 {
			s.Line(" " + title + " ")
			g.print(s)
		}
	}
	section("Actions available", actions(p))
	section("Code metrics value", metrics(p))
	if showEnv {
		var variables grid
		for _, name := range slices.Sorted(maps.Keys(p.App.Env)) {
			variables.add(name, p.App.Env[name])
		}
		section("Environment", variables)
	}
	s.Line("")
	s.Line(fmt.Sprintf(" Use `pm2 logs %s [--lines 1000]` to display logs", shell.Quote(p.Name)))
	s.Line(fmt.Sprintf(" Use `pm2 env %d` to display environment variables", p.ID))
}

func facts(p Process) *grid {
	g, spec := new(grid), &p.App.Spec
	g.add("status", p.status())
	g.add("name", p.Name)
	g.add("namespace", p.Namespace)
	g.add("version", p.setting("version"))
	g.add("restarts", p.Restarts)
	if spec.MaxMemoryRestart > 0 {
		g.add("max memory restart", int64(spec.MaxMemoryRestart))
	}
	if spec.CronRestart != "" {
		g.add("cron restart", string(spec.CronRestart))
	}
	g.add("uptime", p.uptime())
	if spec.LogFile != "" {
		g.add("entire log path", p.setting("pm_log_path"))
	}
	g.add("script path", p.setting("pm_exec_path"))
	g.add("script args", cmp.Or(strings.Join(spec.Args, " "), none))
	g.add("error log path", p.setting("pm_err_log_path"))
	g.add("out log path", p.setting("pm_out_log_path"))
	g.add("pid path", p.setting("pm_pid_path"))
	g.add("interpreter", p.setting("exec_interpreter"))
	g.add("interpreter args", cmp.Or(strings.Join(spec.InterpreterArgs, " | "), none))
	g.add("script id", p.ID)
	g.add("exec cwd", p.setting("pm_cwd"))
	g.add("exec mode", p.setting("exec_mode"))
	g.add("node.js version", p.setting("node_version"))
	g.add("node env", cmp.Or(p.App.Env["NODE_ENV"], none))
	g.add("watch & reload", p.watching("✔", "✘"))
	g.add("unstable restarts", p.Unstable)
	g.add("created at", p.App.Created.UTC().Format(isoTime))
	return g
}

func actions(p Process) (g grid) {
	for _, action := range decoded[[]map[string]any](p.Settings["axm_actions"]) {
		g.add(fmt.Sprint(action["action_name"]))
	}
	return g
}

func metrics(p Process) (g grid) {
	all := decoded[map[string]struct {
		Value json.RawMessage
		Unit  string
	}](p.Settings["axm_monitor"])
	for _, name := range slices.Sorted(maps.Keys(all)) {
		g.add(name, strings.TrimSpace(strings.Trim(string(all[name].Value), `"`)+" "+all[name].Unit))
	}
	return g
}

// decoded reads a setting as a script reads it from jlist.
func decoded[T any](setting any) (value T) {
	data, _ := json.Marshal(setting)
	_ = json.Unmarshal(data, &value) // What an app has sent in another shape is not shown.
	return value
}
