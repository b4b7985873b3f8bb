package main

import (
	"strings"
	"testing"

	"gpm/ipc"
)

func TestStoppingByMessageAndSourceMaps(t *testing.T) {
	b := nodeBox(t)
	b.write("app.js", `process.on('message', (m) => { console.log('got', m); process.exit(); });
		setInterval(() => {}, 1e6); process.stdout.write('maps ' + process.sourceMapsEnabled); process.send('ready');`)
	heard := func(times int) { b.same(strings.Count(b.logs("app"), "got shutdown"), times) }
	b.gpm("start", "app.js", "--wait-ready", "--source-map-support", "--node-args=--no-warnings")
	b.logged("maps true")
	b.gpm("stop", "app", "--shutdown-with-message")
	heard(1)
	b.gpm("start", "app", "--node-args=null", "--disable-source-map-support")
	b.same(len(b.describe("app").Command), 2)
	b.gpm("restart", "app", "--shutdown-with-message")
	heard(2)
	b.gpm("delete", "app")
	heard(3)
	b.env = append(b.env, "PM2_KILL_USE_MESSAGE=true")
	b.gpm("start", "app.js", "--wait-ready")
	b.gpm("stop", "app")
	heard(4)
}

func TestStrayAndOddFlags(t *testing.T) {
	b := newBox(t)
	b.write("a.sh", "sleep 1000")
	started := b.try("--no-autostart", "--name", "web", "start", "a.sh", "-l", "-i", "2x", "-x", "--only", "other",
		"--env", "A=1", "-w", "--cron", "*/60 0 1 * mon", "--namespace", "", "--watch", "--ext", "js,.json",
		"--filter-env", "AWS_", "--interpreter-args", "-l", "--", "-l")
	b.same(started.code, 0)
	b.has(started.err, `"2x" is taken as 2`, "--only is ignored", "--env is ignored", "--write is ignored", "both day")
	spec := b.describe("web").Spec
	b.same([]any{spec.LogFile, *spec.Instances, spec.CronRestart, spec.Watch, spec.InterpreterArgs, spec.Args},
		[]any{
			ipc.Optional("true"), ipc.Count(2), ipc.Optional("0 0 1 * &mon"),
			ipc.Paths{"**/*.js", "**/*.json"}, ipc.Words{"-l"}, ipc.Words{"-l"},
		})
	b.same(spec.FilterEnv.Selects("AWS_KEY"), true)
	b.has(b.try("restart", "web", "-i", "1").err, "--exec-mode cluster")
	b.has(b.refused("delete", "all", "--namespace", "other"), "would not keep to those apps")
	b.has(b.try("delete", "web", "--update-env", "-f").err, "--update-env is ignored", "--force is ignored")
	b.same(len(b.ls()), 0)
}
