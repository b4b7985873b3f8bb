package view

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpm/ipc"
	"gpm/ipc/shell"
)

var sharingText = map[ipc.Sharing]string{
	ipc.Unshared:   "none: the program binds its own ports",
	ipc.Preload:    "preload: Node takes its sockets from gpm",
	ipc.Handoff:    "handoff: gpm puts its sockets in place of those that the program binds",
	ipc.Activation: "activation: the program is started with its sockets open",
	ipc.Proxy:      "proxy: gpm passes each request to an instance's private port",
}

// App prints all that describe shows of an app.
func (s Screen) App(app ipc.App) {
	field := func(indent, name, value string) {
		if value != "" {
			s.Printf("%s%-*s %s\n", indent, 15-len(indent), name, value)
		}
	}
	var release, nextRun string
	if app.Release != app.Cwd {
		release = app.Release
	}
	if len(app.Instances) > 0 && !app.Instances[0].NextRun.IsZero() {
		nextRun = app.Instances[0].NextRun.Local().Format(time.DateTime)
	}
	s.Printf("%s\n", printable(app.Name))
	for _, pair := range [][2]string{
		{"namespace", app.Spec.Namespace},
		{"file", app.File},
		{"command", commandLine(app.Command)},
		{"cwd", app.Cwd},
		{"release", release},
		{"--env", app.Environment},
		{"build", app.Spec.Build},
		{"watch", strings.Join(app.Spec.Watch, ", ")},
		{"depends on", strings.Join(app.Spec.DependsOn, ", ")},
		{"schedule", string(app.Spec.Schedule)},
		{"cron_restart", string(app.Spec.CronRestart)},
		{"next run", nextRun},
		{"mode", fmt.Sprintf("%s, %d to run", app.Mode, app.Count)},
		{"port sharing", sharingText[app.Sharing]},
		{"balance", string(app.Spec.Balance)},
		{"health check", app.Spec.HealthCheck},
		{"revision", strconv.Itoa(app.Revision)},
		{"trial", trialText(app.Trial)},
		{"log", app.LogFile},
	} {
		field("  ", pair[0], printable(pair[1]))
	}
	if app.ConfigVersion > 0 {
		field("  ", "config", fmt.Sprint("version ", app.ConfigVersion))
	}
	if app.Paused {
		s.Warning("it is paused, so its requests wait; `gpm resume` lets them through")
	}
	if app.LostLogLines > 0 {
		field("  ", "lost lines", strconv.Itoa(app.LostLogLines))
	}
	if app.LogError != "" {
		s.Warning("log lines are being lost: " + app.LogError)
	}
	for _, warning := range app.Warnings {
		s.Warning(warning)
	}
	for _, i := range slices.Concat(app.Proxies, app.Instances) {
		title := fmt.Sprintf("instance %d (id %d)", i.Index, i.ID)
		if i.ID < 0 {
			title = "proxy"
		}
		s.Printf("\n  %s: %s\n", title, s.paint(colourOf(i.Status), string(i.Status)))
		if i.PID != 0 {
			field("    ", "process",
				fmt.Sprintf("pid %d, up %s, %.0f%% CPU, %s", i.PID, age(time.Since(i.Started)), i.CPU, i.Memory))
		}
		if i.PID != 0 && i.ID >= 0 {
			field("    ", "revision", strconv.Itoa(i.Revision))
		}
		field("    ", "listens", printable(strings.Join(i.Addresses, ", ")))
		if i.PrivatePort != 0 {
			field("    ", "$PORT", strconv.Itoa(int(i.PrivatePort)))
		}
		if c := i.Connections; c != nil {
			field("    ", "connections", fmt.Sprintf("%d open, %d queued", c.Open, c.Queued))
		}
		field("    ", "requests", printable(requestsText(i)))
		field("    ", "event loop", loopText(i.EventLoop))
		field("    ", "out_file", printable(i.OutFile))
		field("    ", "error_file", printable(i.ErrorFile))
		field("    ", "pid_file", printable(i.PIDFile))
		field("    ", "health", printable(i.HealthError))
		field("    ", "restarts", fmt.Sprintf("%d, with %d unstable runs in a row", i.Restarts, i.Unstable))
		if exit := i.LastExit; exit != nil {
			field("    ", "last exit", printable(fmt.Sprintf("%s ago, it %s", age(time.Since(exit.Time)), exit)))
		}
	}
	if len(app.Exits) > 0 {
		s.Printf("\n  recent exits\n")
	}
	for _, exit := range slices.Backward(app.Exits) {
		s.Printf("    %s  instance %d, revision %d: pid %d %s\n",
			exit.Time.Local().Format(time.DateTime), exit.Index, exit.Revision, exit.PID, printable(exit.String()))
		for _, line := range exit.Output {
			s.Printf("      %s %s\n", s.paint(faint, "|"), printable(line))
		}
	}
	s.Printf("\n  environment\n")
	for _, name := range slices.Sorted(maps.Keys(app.Env)) {
		s.Printf("    %s\n", printable(name+"="+app.Env[name]))
	}
}

// commandLine quotes the words as a shell would need them.
func commandLine(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		quoted[i] = shell.Quote(word)
	}
	return strings.Join(quoted, " ")
}
