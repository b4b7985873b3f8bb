package pm2

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gpm/ipc"
	"gpm/ipc/launch"
)

// update is the argument of a restart or a reload.
type update struct {
	ID *id
	// Env has the caller's variables under updateEnv, and the settings as current_conf.
	Env object
}

// command turns an update into a command for the whole app. The app must have been queried in detail.
func (s *server) command(u update, app *ipc.App) (ipc.Command, error) {
	conf, _ := u.Env["current_conf"].(object)
	changes := knownSettings(conf, "env", "parallel")
	own := launch.WithoutGiven(variables(conf["env"]))
	unwrap(changes, conf)
	if changes["script"] == nil { // The library adds these defaults to a bare restart.
		dropIf(changes, "merge_logs", true)
		dropIf(changes, "instance_var", ipc.DefaultSpec().InstanceVar)
	}
	dropIf(changes, "name", app.Name)
	dropIf(changes, "instances", strconv.Itoa(app.Count))
	spec := app.Spec
	if spec.Apply(changes) == nil && reflect.DeepEqual(spec.Instances, app.Spec.Instances) {
		delete(changes, "instances") // The count that `gpm scale` has set then stays.
	}
	if err := checkSamePaths(app, asText(changes["script"]), asText(changes["cwd"])); err != nil {
		return ipc.Command{}, err
	}
	delete(changes, "script")
	delete(changes, "cwd")

	shell := launch.WithoutGiven(variables(u.Env)).With(own)
	// Add to the app's variables, and never replace them. The library has mixed the env of the first start,
	// such as PORT, with its caller's shell, so a replacement would drop variables that the user has declared.
	if len(shell) > 0 {
		shell = inherited(app).With(shell)
	}
	maps.DeleteFunc(own, func(name, value string) bool {
		_, has := app.Env[name]
		outranksShell := has && !slices.Contains(app.Inherited, name)
		return !outranksShell && !s.mustDeclare(&spec, name, value)
	})
	if len(own) > 0 && app.Environment != "" {
		changes["env_"+app.Environment] = own
	} else if len(own) > 0 {
		changes["env"] = app.Spec.Env.With(own)
	}
	return ipc.Command{Targets: []string{app.Name}, Changes: changes, Shell: shell, UpdateEnv: len(shell) > 0}, nil
}

func dropIf(settings ipc.Settings, key string, value any) {
	if asText(settings[key]) == asText(value) {
		delete(settings, key)
	}
}

// checkSamePaths refuses a change of script or folder.
// PM2 silently ignores such a change, and the library resolves those paths only for a first start.
func checkSamePaths(app *ipc.App, script, cwd string) error {
	const moved = "%s runs with the %s %s, and a restart cannot make that %s; delete the app, and start it again"
	if cwd != "" && !mayLeadTo(cwd, app.Spec.Cwd, app.Cwd) {
		return fmt.Errorf(moved, app.Name, "cwd", app.Spec.Cwd, cwd)
	}
	if script != "" && script != app.Spec.Script && !mayLeadTo(script, app.Spec.Script, app.Script) {
		return fmt.Errorf(moved, app.Name, "script", app.Spec.Script, script)
	}
	return nil
}

// mayLeadTo reports whether a path can name one of the others.
// For a relative path, it compares only the ending, as gpm does not know the caller's folder.
func mayLeadTo(path string, others ...string) bool {
	end := strings.TrimSuffix(filepath.Join("/", path), "/")
	return slices.ContainsFunc(others, func(other string) bool {
		if filepath.IsAbs(path) {
			return sameFile(path, other)
		}
		return strings.HasSuffix(filepath.Join("/", other), end)
	})
}

func inherited(app *ipc.App) ipc.Env {
	env := ipc.Env{}
	for _, name := range app.Inherited {
		env[name] = app.Env[name]
	}
	return env
}
