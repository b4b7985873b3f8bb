package pm2

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/ipc/pm2value"
)

// known returns the settings that gpm has a key for, under its names, without those named.
// The library adds many of its own, so the rest is no fault.
func known(conf object, without ...string) ipc.Settings {
	settings := ipc.Settings{}
	for _, name := range slices.Sorted(maps.Keys(conf)) {
		key, has := ipc.FindKey(name)
		_, twice := settings[key.Name]
		if !has || conf[name] == nil || slices.Contains(without, key.Name) || twice && name != key.Name {
			continue
		}
		value, warning := pm2value.Take(key.Name, conf[name])
		if warning != "" {
			log.Printf("daemon: from PM2's library: %s: %.500q", key.Name, warning)
		}
		if value != nil {
			settings[key.Name] = value
		}
	}
	return settings
}

// variables takes the values that are text, numbers or booleans.
func variables(all any) ipc.Env {
	env := ipc.Env{}
	table, _ := all.(object)
	for name, value := range table {
		switch value.(type) {
		case object, []any, nil:
		default:
			env[name] = fmt.Sprint(value)
		}
	}
	delete(env, "PM2_JSON_PROCESSING") // Those are about the caller's use of the library.
	delete(env, "PM2_PROGRAMMATIC")
	return env
}

// prepare starts an app whose paths and variables the library has resolved.
func (s *session) prepare(conf object) (any, error) {
	spec := ipc.DefaultSpec()
	err := spec.Apply(declared(conf))
	force := conf["force"] == true
	if app, taken := s.appOf(spec.Name); err == nil && taken == nil && app.Name == spec.Name && !force {
		err = errors.New("another app has the name " + spec.Name + "; choose another, or delete that app first")
	}
	var result *ipc.Result
	if err == nil {
		command := ipc.Command{Apps: []ipc.Declaration{{Spec: spec}}, Shell: variables(conf["env"]), Force: force}
		result, err = s.carryOut(ipc.Start, command)
	}
	if err != nil { // For an object or a file, the library drops the error.
		log.Printf("daemon: PM2's library could not start %q: %.500q", spec.Name, err.Error())
		return nil, err
	}
	return s.processes(result.Instances[len(result.Instances)-1].Name)
}

func declared(conf object) ipc.Settings {
	settings := known(conf, "env")
	settings["script"], settings["cwd"] = conf["pm_exec_path"], conf["pm_cwd"]
	if fmt.Sprint(conf["exec_mode"], " ", conf["instances"]) == "fork_mode 1" {
		delete(settings, "instances")
	}
	args, _ := conf["args"].([]any)
	if filepath.Base(fmt.Sprint(conf["pm_exec_path"])) == "bash" && len(args) == 2 && args[0] == "-c" {
		if line, _ := args[1].(string); strings.Contains(line, " ") { // The library has wrapped a command line.
			settings["script"] = line
			delete(settings, "args")
			delete(settings, "interpreter")
		}
	}
	home := variables(conf["env"])["PM2_HOME"]
	for key, field := range map[string]string{
		"out_file": "pm_out_log_path", "error_file": "pm_err_log_path",
		"log_file": "pm_log_path", "pid_file": "pm_pid_path",
	} {
		// One in PM2's folder is the library's default.
		if path, _ := conf[field].(string); path != "" && filepath.Dir(filepath.Dir(path)) != filepath.Clean(home) {
			settings[key] = path
		}
	}
	return settings
}

// update is the argument of a restart or a reload.
type update struct {
	ID id
	// Env has the caller's variables under updateEnv, and the settings as current_conf.
	Env object
}

// command is for the whole app. As in PM2, it changes neither what runs, nor where, nor how many.
func (u update) command(app *ipc.App) ipc.Command {
	conf, _ := u.Env["current_conf"].(object)
	command := ipc.Command{Targets: []string{app.Name}, Shell: variables(u.Env)}
	command.Changes = known(conf, "name", "namespace", "script", "cwd", "instances", "exec_mode", "env",
		"out_file", "error_file", "log_file", "pid_file", "merge_logs", "parallel")
	delete(command.Shell, "updateEnv")
	command.UpdateEnv = len(command.Shell) > 0
	if own := variables(conf["env"]); len(own) > 0 {
		table := object{}
		for name, value := range app.Spec.Env.With(own) {
			table[name] = value
		}
		command.Changes["env"] = table
	}
	return command
}
