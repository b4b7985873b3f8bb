package launch

import (
	"strconv"

	"gpm/ipc"
)

// Identity returns the variables that differ between the instances of an app. env holds the variables that they share.
func Identity(spec *ipc.Spec, env ipc.Env, mode ipc.Mode, id, index int) ipc.Env {
	own := ipc.Env{
		spec.InstanceVar: strconv.Itoa(index),
		"GPM_INSTANCE":   strconv.Itoa(index),
		"pm_id":          strconv.Itoa(id),
		"GPM_MODE":       string(mode),
	}
	if first, err := strconv.Atoi(env[spec.IncrementVar]); err == nil {
		own[spec.IncrementVar] = strconv.Itoa(first + index)
	}
	return own
}

// Variables returns all of an instance's variables: the app's, and the instance's own.
func Variables(app *ipc.App, i *ipc.Instance) ipc.Env {
	env := app.Env.With(Identity(&app.Spec, app.Env, app.Mode, i.ID, i.Index))
	if i.PrivatePort != 0 {
		env["PORT"] = strconv.Itoa(int(i.PrivatePort))
	}
	if app.PM2Home != "" {
		env["PM2_HOME"] = app.PM2Home
	}
	return env
}
