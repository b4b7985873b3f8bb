package cli

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"gpm/ipc"
)

type object = map[string]any

func (c *cli) jlist() *cobra.Command {
	return &cobra.Command{
		Use: "jlist", Short: "List the instances as JSON, with PM2's fields", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c.json = true
			apps, err := c.query(cmd.Context(), ipc.AppQuery{Env: true})
			if err != nil {
				return err
			}
			list := []object{}
			for _, app := range apps {
				version := packageVersion(app)
				for _, instance := range oneForEachID(app.Instances) {
					list = append(list, asPM2(app, instance, version))
				}
			}
			return c.show(list, nil)
		},
	}
}

// oneForEachID keeps the process that serves, where a reload has left several.
func oneForEachID(instances []ipc.Instance) []ipc.Instance {
	return slices.CompactFunc(instances, func(a, b ipc.Instance) bool { return a.ID == b.ID })
}

func asPM2(app ipc.App, i ipc.Instance, version string) object {
	inPM2 := map[ipc.Status]ipc.Status{
		ipc.Draining:  ipc.Stopping,
		ipc.Unhealthy: ipc.Online,
		ipc.Canary:    ipc.Online,
		ipc.Standby:   ipc.Online,
		ipc.Scheduled: ipc.Stopped,
	}
	status := cmp.Or(inPM2[i.Status], i.Status)
	interpreter := "none"
	if slices.Contains(app.Command[1:], app.Script) {
		interpreter = filepath.Base(app.Command[0])
	}
	env := object{
		"name":               app.Name,
		"pm_id":              i.ID,
		"namespace":          i.Namespace,
		"status":             status,
		"exec_mode":          app.Mode + "_mode",
		"instances":          app.Count,
		"autorestart":        app.Spec.Autorestart,
		"watch":              len(app.Spec.Watch) > 0,
		"created_at":         app.Created.UnixMilli(),
		"pm_uptime":          max(i.Started.UnixMilli(), 0),
		"restart_time":       i.Restarts,
		"unstable_restarts":  i.Unstable,
		"exit_code":          0,
		"pm_exec_path":       app.Script,
		"pm_cwd":             app.Cwd,
		"exec_interpreter":   interpreter,
		"args":               append([]string{}, app.Spec.Args...),
		"node_args":          append([]string{}, app.Spec.InterpreterArgs...),
		"pm_out_log_path":    cmp.Or(i.OutFile, app.LogFile),
		"pm_err_log_path":    cmp.Or(i.ErrorFile, app.LogFile),
		"pm_pid_path":        i.PIDFile,
		"version":            version,
		"node_version":       i.NodeVersion,
		"env":                app.Env,
		"axm_monitor":        object{},
		app.Spec.InstanceVar: i.Index,
	}
	if i.LastExit != nil {
		env["exit_code"] = i.LastExit.Code
	}
	return object{
		"name":    app.Name,
		"pm_id":   i.ID,
		"pid":     i.PID,
		"monit":   object{"memory": i.Memory, "cpu": i.CPU},
		"pm2_env": env,
	}
}

// packageVersion is that of the package.json nearest above the app's folder.
func packageVersion(app ipc.App) string {
	for folder := app.Cwd; ; folder = filepath.Dir(folder) {
		var manifest struct{ Version string }
		data, err := os.ReadFile(filepath.Join(folder, "package.json"))
		if err == nil && json.Unmarshal(data, &manifest) == nil && manifest.Version != "" {
			return manifest.Version
		}
		if folder == "/" {
			return "N/A"
		}
	}
}
