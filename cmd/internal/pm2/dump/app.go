package dump

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gpm/ipc"
	"gpm/ipc/fileserver"
	"gpm/ipc/pm2"
)

// app is the instances that run the same thing, lowest index first.
type app []item

// group keeps the order of the dump. PM2 lets different programs share a name, and those stay apart.
func group(items []item) (apps []app) {
	places := map[string]int{}
	for _, i := range items {
		own := i.shared()
		if i.clustered() { // Two apps could not share the port, so workers that have drifted apart stay together.
			own = ipc.Env{"PORT": own["PORT"]}
		}
		identity := fmt.Sprintf("%#v", []any{
			i["name"], i["namespace"], i["pm_exec_path"], i["pm_cwd"], i["args"], i["exec_mode"], own,
		})
		if _, known := places[identity]; !known {
			places[identity], apps = len(apps), append(apps, nil)
		}
		apps[places[identity]] = append(apps[places[identity]], i)
	}
	for _, a := range apps {
		slices.SortStableFunc(a, func(x, y item) int { return cmp.Compare(x.index(), y.index()) })
	}
	return apps
}

// shared returns the variables that every instance of an app should agree on.
func (i item) shared() ipc.Env {
	env, _, _ := i.variables() // The error comes again when the app is declared.
	delete(env, i.text("increment_var"))
	return env
}

// servesFiles reports whether it is a `pm2 serve`.
func (i item) servesFiles() bool {
	return strings.HasSuffix(i.text("pm_exec_path"), "/lib/API/Serve.js")
}

// drift names the variables on which the instances disagree.
func (a app) drift() (names []string) {
	first := a[0].shared()
	for _, i := range a[1:] {
		other := i.shared()
		for name := range first.With(other) {
			if first[name] != other[name] {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (a app) running() int { return len(slices.DeleteFunc(slices.Clone(a), item.stopped)) }

// verbatim are the keys of a dump that mean in gpm what they say.
var verbatim = strings.Fields(
	`namespace args node_args exec_interpreter exec_mode uid gid filter_env instance_var increment_var
	autorestart min_uptime max_restarts restart_delay exp_backoff_restart_delay
	stop_exit_codes max_memory_restart cron_restart
	watch ignore_watch watch_delay wait_ready listen_timeout kill_timeout treekill shutdown_with_message
	log_date_format log_type disable_logs source_map_support`)

// settings declares all of the app but its variables.
func (a app) settings(warn func(string)) ipc.Settings {
	first := a[0]
	settings := ipc.Settings{
		"name": first["name"], "script": first["pm_exec_path"], "cwd": first["pm_cwd"], "exec_mode": "fork",
		"autostart": a.running() > 0,
	}
	maps.Copy(settings, pm2.Defaults(item(first.env()).text))
	for _, key := range verbatim {
		if value := first[key]; value != nil && value != "" && !reflect.DeepEqual(value, first.env()[key]) {
			settings[key] = value
		}
	}
	if len(a) > 1 || first.clustered() {
		settings["instances"] = len(a)
	}
	// PM2's cluster workers outlive an unhandled rejection, and the app may rely on that. A later flag of its own wins.
	runsNode := filepath.Base(first.text("exec_interpreter")) == "node"
	if own, isList := settings["node_args"].([]any); isList && first.clustered() && runsNode {
		settings["node_args"] = append([]any{"--unhandled-rejections=warn"}, own...)
	}
	args, _ := first["args"].([]any)
	if filepath.Base(first.text("pm_exec_path")) == "bash" && len(args) == 2 && args[0] == "-c" {
		if line, _ := args[1].(string); strings.Contains(line, " ") { // PM2 has wrapped a command line.
			settings["script"], settings["args"], settings["exec_interpreter"] = line, nil, nil
		}
	}
	if first.servesFiles() {
		settings["script"], settings["exec_mode"] = fileserver.Script, "cluster"
		settings["exec_interpreter"], settings["node_args"] = nil, nil
	}
	for _, key := range verbatim {
		if value := settings[key]; value != nil {
			var warning string
			if settings[key], warning = pm2.ConvertValue(key, value); warning != "" {
				warn(key + ": " + warning)
			}
		}
	}
	// PM2's way to run a job is an app that exits, and that cron starts again. Between runs it is listed as stopped.
	cron := item(settings).text("cron_restart")
	if cron != "" && cron != "0" && first["autorestart"] == false && len(a) == 1 && first.stopped() {
		settings["schedule"], settings["cron_restart"], settings["autostart"] = cron, nil, true
	}
	maps.Copy(settings, a.files())
	return settings
}

var numbered = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-\d+(\.log|\.pid)$`) })

// files declares the logs and the pid file that are outside PM2's folder, less the -ID that PM2 has added.
// The dump's own merge_logs cannot tell of that, as a reload turns it on and leaves the paths.
func (a app) files() ipc.Settings {
	first, settings := a[0], ipc.Settings{}
	idOf := func(path string) string { return strings.TrimSuffix(numbered().FindString(path), filepath.Ext(path)) }
	id := idOf(first.text("pm_pid_path"))
	fields := map[string]string{
		"out_file":   "pm_out_log_path",
		"error_file": "pm_err_log_path",
		"log_file":   "pm_log_path",
		"pid_file":   "pm_pid_path",
	}
	for key, field := range fields {
		path := first.text(field)
		home := filepath.Dir(filepath.Dir(path))
		if path == "" || home == filepath.Clean(first.text("PM2_HOME")) || filepath.Base(home) == ".pm2" {
			continue
		}
		apart := id != "" && idOf(path) == id || path != a[len(a)-1].text(field)
		if settings[key] = path; apart {
			settings[key] = numbered().ReplaceAllString(path, "$1")
		}
		if filepath.Ext(path) == ".log" {
			settings["merge_logs"] = !apart && settings["merge_logs"] != false
		}
	}
	return settings
}
