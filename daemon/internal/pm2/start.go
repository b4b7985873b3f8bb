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

// variables joins a list with commas, as PM2 does. A table becomes JSON, as it does in a file.
func variables(all any) ipc.Env {
	env := ipc.Env{}
	table, _ := all.(object)
	for name, value := range table {
		if text := asText(value); value != nil && (text != "{}" || text == value) { // The library adds an empty one.
			env[name] = text
		}
	}
	// Those are about the caller's use of the library.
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
		text, _ := json.Marshal(value) // It has come as JSON.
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

// mustDeclare reports whether a variable would not reach an app as the shell's.
// The library mixes the caller's variables with the app's, so gpm takes all others as the shell's, on each start.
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
	if err != nil { // For an object or a file, the library drops the error.
		log.Printf("daemon: PM2's library could not start %.100q: %.500q", asText(conf["name"]), err.Error())
		return nil, err
	}
	return s.processes(result.Instances[len(result.Instances)-1].Name)
}

func (s *session) start(conf object) (*ipc.Result, error) {
	spec, env := ipc.DefaultSpec(), variables(conf["env"])
	if err := spec.Apply(s.declared(conf)); err != nil {
		return nil, err
	}
	spec.Env = maps.Clone(env)
	maps.DeleteFunc(spec.Env, func(name, value string) bool { return !s.mustDeclare(&spec, name, value) })
	command := ipc.Command{Apps: []ipc.Declaration{{Spec: spec}}, Shell: env, Force: conf["force"] == true}
	if err := s.makeRoom(command); err != nil {
		return nil, err
	}
	return s.carryOut(ipc.Start, command)
}

// makeRoom deletes an app of that name that is only saved, as a start would keep its settings.
func (s *session) makeRoom(start ipc.Command) error {
	name := start.Apps[0].Spec.Name
	switch dormant := s.apps.IsDormant(name); {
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
	settings := known(conf, "env")
	settings["script"], settings["cwd"] = conf["pm_exec_path"], conf["pm_cwd"]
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
		folder := filepath.Dir(filepath.Dir(path)) // One in PM2's is the library's default.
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
