package ecosystem

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"gpm/ipc"
	"gpm/ipc/pm2"
)

// ignoredKeys are PM2's for what gpm does not have, or does unasked.
var ignoredKeys = []string{
	"force", "kill_retry_time", "vizion", "pmx",
	"automation", "trace", "disable_trace", "v8", "event_loop_inspector", "deep_monitoring", "io",
	"post_update", "install_url", "name_prefix", "username", "windowsHide", "write",
}

// unsetByZero are the keys for which PM2 takes 0, false and "" as no value.
var unsetByZero = []string{
	"exec_mode", "interpreter", "node_args", "instance_var", "increment_var", "pid_file", "filter_env",
	"min_uptime", "max_restarts", "restart_delay", "exp_backoff_restart_delay", "max_memory_restart",
	"cron_restart", "kill_timeout", "listen_timeout", "watch", "ignore_watch", "watch_delay", "wait_ready",
	"shutdown_with_message", "out_file", "error_file", "log_file", "merge_logs", "log_date_format", "log_type",
	"disable_logs", "source_map_support",
}

// foreignKeys are PM2's that gpm says in another way, by their folded names.
var foreignKeys = []string{"watchoptions", "executecommand", "appendenvtoname", "disablesourcemapsupport"}

// PM2Defaults returns the Spec from which an app starts that is declared in one of PM2's ways.
func PM2Defaults() (ipc.Spec, error) {
	spec := ipc.DefaultSpec()
	if err := spec.Apply(pm2.Defaults(os.Getenv)); err != nil {
		return spec, fmt.Errorf("a PM2_KILL variable of this shell sets %w", err)
	}
	return spec, nil
}

// fromPM2 gives each of PM2's shapes that of a TOML file, and returns the Spec from which its apps start.
func fromPM2(doc document) (document, ipc.Spec, error) {
	base, err := PM2Defaults()
	if base.ExecMode = ipc.Auto; err != nil {
		return doc, base, err
	}
	root, _ := doc.root.(map[string]any)
	deploy, _ := root["deploy"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(deploy)) {
		target, _ := deploy[name].(map[string]any)
		if err := base.AddEnvironment(name, target["env"]); err != nil {
			return doc, base, fmt.Errorf("deploy.%s.env: %w", name, err)
		}
	}
	maps.DeleteFunc(root, func(key string, _ any) bool {
		return key == "deploy" || key == "static" || key == "$schema" || strings.HasPrefix(key, "x-")
	})

	apps, at, rest := doc.root, doc.at, map[string]any{}
	for _, key := range []string{"apps", "pm2"} {
		if listed, found := root[key]; found {
			delete(root, key)
			apps, at, rest = listed, doc.at.of(key), root
			break
		}
	}
	if one, isOne := apps.(map[string]any); isOne && len(one) > 0 {
		apps, at = []any{one}, &place{parts: map[string]*place{"0": at}}
	}
	rest["apps"] = apps
	return document{root: rest, at: &place{parts: map[string]*place{"apps": at}}}, base, nil
}

// translate rewrites an app's settings as gpm's own, and reports whether its name takes that of the environment.
// Its error is an *ipc.KeyError.
func (f *File) translate(e *entry) (appendsEnv bool, err error) {
	given := map[string]any{} // by folded name, where gpm has no such key
	settings, spelled := ipc.Settings{}, map[string]string{}
	for _, name := range slices.SortedFunc(maps.Keys(e.settings), mainNamesFirst) {
		value := e.settings[name]
		key, known := ipc.FindKey(name)
		winner, twice := spelled[key.Name]
		switch folded := ipc.Fold(name); {
		case slices.Contains(foreignKeys, folded):
			given[folded] = value
		case slices.ContainsFunc(ignoredKeys, func(ignored string) bool { return ipc.Fold(ignored) == folded }),
			isUnset(key.Name, name, value):
		case !known:
			settings[name] = value
		case !twice:
			settings[name], spelled[key.Name] = value, name
		case !reflect.DeepEqual(settings[winner], value):
			f.warn(*e, name, "%s is ignored, as it is another name for %s; keep one of them", name, winner)
		}
	}
	f.takeValues(*e, settings)
	set := func(key string, value any) { settings[cmp.Or(spelled[key], key)] = value }
	if isTrue(given["executecommand"]) {
		set("exec_mode", ipc.Fork)
	}
	if isTrue(given["disablesourcemapsupport"]) {
		set("source_map_support", false)
	}
	options, isTable := given["watchoptions"].(map[string]any)
	if !isTable && !isZero(given["watchoptions"]) {
		err = &ipc.KeyError{Key: "watch_options", Err: errors.New("it must be a table, such as {usePolling: true}")}
	}
	if isTrue(options["usePolling"]) {
		if set("watch_poll", true); !isZero(options["interval"]) {
			set("watch_poll", options["interval"])
		}
	}
	if pattern, isOne := options["ignored"].(string); isOne {
		set("ignore_watch", []any{pattern})
	} else if !isZero(options["ignored"]) {
		set("ignore_watch", options["ignored"])
	}
	e.settings = settings
	return isTrue(given["appendenvtoname"]), err
}

// takeValues reads each value as PM2 does.
func (f *File) takeValues(e entry, settings ipc.Settings) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		key, known := ipc.FindKey(name)
		if _, isEnvironment := ipc.EnvironmentOf(name); !known && !isEnvironment || key.Name == "script" {
			continue
		}
		taken, warning := pm2.ConvertValue(cmp.Or(key.Name, name), settings[name])
		if settings[name] = taken; taken == nil {
			delete(settings, name)
		}
		if warning != "" {
			f.warn(e, name, "%s: %s", name, warning)
		}
	}
}

// adjust follows PM2 where that takes the parsed values.
func (f *File) adjust(e entry, spec *ipc.Spec) {
	if spec.ExecMode == ipc.Auto && spec.MergeLogs == nil && spec.Instances != nil && *spec.Instances == 0 {
		spec.MergeLogs = new(true) // Only a declared cluster mode splits the logs of max.
	}
	spec.IgnoreWatch = Globs(spec.IgnoreWatch, func(warning string) {
		if spec.Watch != nil {
			f.warn(e, "ignore_watch", "ignore_watch: %s", warning)
		}
	})
}

// Globs leaves out the regular expressions that people put in ignore_watch, such as "[\/\\]\./".
// PM2 takes them for globs that match nothing.
func Globs(patterns ipc.Words, warn func(string)) ipc.Words {
	return slices.DeleteFunc(patterns, func(pattern string) bool {
		malformed := !strings.HasPrefix(pattern, "re:") && !doublestar.ValidatePattern(pattern)
		if malformed {
			warn(fmt.Sprintf("%q is not a glob, and is ignored; put re: before a regular expression", pattern))
		}
		return malformed
	})
}

// mainNamesFirst lets node_args win over interpreter_args, and so for every key.
func mainNamesFirst(a, b string) int {
	rank := func(name string) int {
		if key, _ := ipc.FindKey(name); ipc.Fold(key.Name) == ipc.Fold(name) {
			return 0
		}
		return 1
	}
	return cmp.Or(rank(a)-rank(b), strings.Compare(a, b))
}

func isUnset(key, spelled string, value any) bool {
	if value == "" && (key == "name" || key == "cwd") {
		return true
	}
	// Its 0 is an exit code.
	if _, isEnvironment := ipc.EnvironmentOf(spelled); isEnvironment || key == "stop_exit_codes" {
		return value == nil || value == false
	} else if key == "max_restarts" {
		if number, _ := strconv.ParseFloat(fmt.Sprint(value), 64); number > math.MaxInt32 {
			return true
		}
	}
	return value == nil || slices.Contains(unsetByZero, key) && (isZero(value) || value == "Infinity")
}

func isZero(value any) bool {
	return value == nil || value == false || value == "" || fmt.Sprint(value) == "0"
}

func isTrue(value any) bool { return value == true || value == "true" }

// appendToNames renames the apps that have append_env_to_name, also where another depends on them.
func appendToNames(spec *ipc.Spec, suffixed map[string]bool, environment string) {
	rename := func(name *string) {
		if suffixed[*name] {
			*name += "-" + environment
		}
	}
	rename(&spec.Name)
	for i := range spec.DependsOn {
		rename(&spec.DependsOn[i])
	}
}
