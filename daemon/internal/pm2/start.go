package pm2

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/ipc/pm2"
	"gpm/supervisor"
)

// knownSettings returns the settings for which gpm has a key, except those in without.
// The library adds many settings of its own, so an unknown one is not an error.
func knownSettings(conf object, without ...string) ipc.Settings {
	settings := ipc.Settings{}
	for _, name := range slices.Sorted(maps.Keys(conf)) {
		key, has := ipc.FindKey(name)
		_, twice := settings[key.Name]
		if !has || conf[name] == nil || slices.Contains(without, key.Name) || twice && name != key.Name {
			continue
		}
		value, warning := pm2.ConvertValue(key.Name, conf[name])
		if warning != "" {
			log.Printf("daemon: from PM2's library: %s: %.500q", key.Name, warning)
		}
		if value != nil {
			settings[key.Name] = value
		}
	}
	return settings
}

// variables converts the library's env object to variables.
// A list is joined with commas, as in PM2. A table becomes JSON, as in an ecosystem file.
func variables(all any) ipc.Env {
	env := ipc.Env{}
	table, _ := all.(object)
	for name, value := range table {
		// The library adds an empty table of its own.
		if text := asText(value); value != nil && (text != "{}" || text == value) {
			env[name] = text
		}
	}
	// These variables only describe the caller's use of the library.
	for _, name := range []string{"PM2_JSON_PROCESSING", "PM2_PROGRAMMATIC", "current_conf", "updateEnv"} {
		delete(env, name)
	}
	return env
}

func asText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case object:
		text, _ := json.Marshal(value) // The value was decoded from JSON, so it encodes.
		return string(text)
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = asText(item)
		}
		return strings.Join(items, ",")
	}
	return fmt.Sprint(value)
}

// mustDeclare reports whether a variable must go into the app's env, because it would not be inherited from a shell.
// The library mixes the caller's variables with the app's, so gpm treats all others as the shell's.
func (s *server) mustDeclare(spec *ipc.Spec, name, value string) bool {
	return spec.FilterEnv.Selects(name) || name == "PM2_HOME" && !sameFile(value, s.apps.PM2Home())
}

func sameFile(a, b string) bool {
	one, err := os.Stat(a)
	other, otherErr := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || err == nil && otherErr == nil && os.SameFile(one, other)
}

// prepare starts an app whose paths and variables the library has resolved.
func (s *session) prepare(conf object) (any, error) {
	result, err := s.start(conf)
	if err != nil { // Log the error, as the library drops it when it is given an object or a file.
		log.Printf("daemon: PM2's library could not start %.100q: %.500q", asText(conf["name"]), err.Error())
		return nil, err
	}
	return s.processes(result.Instances[len(result.Instances)-1].Name)
}

func (s *session) start(conf object) (*ipc.Result, error) {
	spec := ipc.DefaultSpec()
	env := variables(conf["env"])
	if err := spec.Apply(s.declared(conf)); err != nil {
		return nil, err
	}
	spec.Env = maps.Clone(env)
	maps.DeleteFunc(spec.Env, func(name, value string) bool { return !s.mustDeclare(&spec, name, value) })
	command := ipc.Command{Apps: []ipc.Declaration{{Spec: spec}}, Shell: env, Force: conf["force"] == true}
	if err := s.deleteSavedApp(command); err != nil {
		return nil, err
	}
	return s.carryOut(ipc.Start, command)
}

// deleteSavedApp deletes an app of the same name that is only saved, as the start would otherwise keep its settings.
func (s *session) deleteSavedApp(start ipc.Command) error {
	name := start.Apps[0].Spec.Name
	dormant := s.apps.IsDormant(name)
	switch {
	case !dormant && !start.Force && s.apps.IDs(name) != nil:
		return errors.New("another app has the name " + name + "; choose another, or delete that app first")
	case !dormant:
		return nil
	}
	if _, err := supervisor.Check(start); err != nil {
		return err
	}
	log.Printf("%s: a start by PM2's library replaces the saved app of that name", name)
	return s.run(ipc.Delete, ipc.Command{Targets: []string{name}})
}

func (s *server) declared(conf object) ipc.Settings {
	settings := knownSettings(conf, "env")
	settings["script"] = conf["pm_exec_path"]
	settings["cwd"] = conf["pm_cwd"]
	if fmt.Sprint(conf["exec_mode"], " ", conf["instances"]) == "fork_mode 1" {
		delete(settings, "instances")
	}
	unwrap(settings, conf)
	home := variables(conf["env"])["PM2_HOME"]
	for key, field := range map[string]string{
		"out_file": "pm_out_log_path", "error_file": "pm_err_log_path",
		"log_file": "pm_log_path", "pid_file": "pm_pid_path",
	} {
		path, _ := conf[field].(string)
		folder := filepath.Dir(filepath.Dir(path)) // A file in PM2's home is the library's default.
		if path != "" && folder != filepath.Clean(home) && !sameFile(folder, s.apps.PM2Home()) {
			settings[key] = path
		}
	}
	return settings
}

// unwrap takes a command line out of the shell that the library has put around it.
func unwrap(settings ipc.Settings, conf object) {
	args, _ := conf["args"].([]any)
	if filepath.Base(asText(settings["script"])) == "bash" && len(args) == 2 && args[0] == "-c" {
		if line, _ := args[1].(string); strings.Contains(line, " ") {
			settings["script"] = line
			delete(settings, "args")
			delete(settings, "interpreter")
		}
	}
}
