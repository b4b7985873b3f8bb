//go:build linux

package main

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

// gated starts web, whose later instances are not ready while the file "hold" is there.
func (b *box) gated(flags ...string) {
	b.write("web.js", `const wait = setInterval(() => {
		if (require('fs').existsSync('hold')) return;
		clearInterval(wait);
		setInterval(() => {}, 1000);
		process.send('ready');
	}, 10)`)
	b.gpm(append([]string{"start", "web.js", "--wait-ready", "--min-uptime", "1ms"}, flags...)...)
	b.write("hold", "")
}

func TestDeletingAnInstanceThatScaleIsStartingLeavesTheApp(t *testing.T) {
	b := nodeBox(t)
	b.gated("-i", "1")
	before := b.pids()
	b.gpm("scale", "web", "2", "--no-wait")
	b.gpm("delete", "1")
	b.online("web", 1)
	b.same(b.pids(), before)
}

func TestAnIDIsLookedUpWhenItsCommandRuns(t *testing.T) {
	b := nodeBox(t)
	b.gated("-i", "2")
	daemon := report[ipc.Info](b, "ping").DaemonPID
	b.gpm("reload", "web", "--no-wait")
	b.gpm("scale", "web", "1", "--no-wait")
	queued := b.queueReload("1")
	b.remove("hold")
	b.has(queued(), "no longer has the id 1")
	b.online("web", 1)
	b.same(report[ipc.Info](b, "ping").DaemonPID, daemon)
}

// queueReload returns once the daemon has accepted it. What it returns waits for the whole answer.
func (b *box) queueReload(target string) func() string {
	w := b.wire(ipc.Dial(b.home)).say(request("POST /v1/reload", `{"targets": ["`+target+`"]}`))
	response, err := http.ReadResponse(w.input, nil)
	b.must(err)
	return func() string {
		answer, err := io.ReadAll(response.Body)
		b.must(errors.Join(err, response.Body.Close()))
		return string(answer)
	}
}

func TestEqualReloadsThatWaitAreOne(t *testing.T) {
	b := nodeBox(t)
	b.gated("-i", "2")
	for range 12 {
		b.gpm("reload", "web", "--no-wait")
	}
	first, second := b.queueReload("web"), b.queueReload("web")
	b.remove("hold")
	b.has(first(), "reloading to revision 3", `"ok":true`)
	b.has(second(), "reloading to revision 3", `"ok":true`)
	b.same(b.outcomesOf("web"), "[deployed deployed deployed]")
}

func TestAFailedReloadKeepsTheOperatorsConfig(t *testing.T) {
	b := nodeBox(t)
	declare := func(script, config string) {
		b.write("web.js", script)
		b.write("ecosystem.toml",
			"[[apps]]\nscript = 'web.js'\ninstances = 1\nwait_ready = true\n[apps.config]\n"+config)
	}
	config := func() string { return strings.Join(strings.Fields(b.gpm("config", "get", "web", "--json")), "") }
	declare("process.send('ready'); setInterval(() => {}, 1000)", "level = 'info'\nsize = 1")
	b.gpm("start")
	b.gpm("config", "set", "web", "level", "debug")
	declare("throw new Error('bad release')", "level = 'warn'\nsize = 2")
	b.refused("reload", "ecosystem.toml")
	b.has(config(), `"level":"debug","size":1`)

	declare("setInterval(() => {}, 1000)", "level = 'warn'\nsize = 2")
	b.gpm("reload", "ecosystem.toml", "--no-wait")
	b.gpm("config", "set", "web", "size", "3")
	b.killDaemon()
	b.until("the rollout is undone", func() bool { return strings.Contains(config(), `"level":"debug","size":3`) })
}

func TestAnAppGoesOnWhileTheDiskHangs(t *testing.T) {
	b := newBox(t)
	port := b.serve("go", "-i", "1")
	file := b.home + "/state/web.json"
	b.must(errors.Join(os.Remove(file), syscall.Mkfifo(file, 0o600))) // Saving begins with a look at the old file.
	reloaded := b.queueReload("web")
	var pipe *os.File
	b.until("the daemon waits for the file", func() bool {
		pipe, _ = os.OpenFile(file, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	crashed := b.pids()[0]
	b.must(syscall.Kill(crashed, syscall.SIGKILL))
	b.until("it is back", func() bool { row := b.ls()[0]; return row.Status == ipc.Online && row.PID != crashed })
	b.get(port, "/")
	b.must(errors.Join(os.Remove(file), pipe.Close()))
	reloaded()
}
