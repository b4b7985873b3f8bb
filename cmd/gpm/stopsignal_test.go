//go:build linux

package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each program prints "listening", and then "got" with the number of the signal that it has handled.
const (
	nodeHandles = `const handle = (name) => process.on(name, (_, number) => { console.log('got', number); process.exit(); });
		setInterval(() => {}, 1000);
		setImmediate(() => console.log('listening'));`
	// As signal-exit does, it listens for both signals, and acts only if nobody else listens.
	passiveLibrary = `for (const name of ['SIGINT', 'SIGTERM']) {
		process.on(name, () => process.listenerCount(name) == 1 && process.exit(1));
	}`
	pythonHandles = `import signal, sys, time
def handle(number, _):
    print('got', number, flush=True)
    sys.exit()
`
	pythonWaits = "\nprint('listening', flush=True)\ntime.sleep(999)"
	shellWaits  = "; echo listening; while :; do sleep 0.05 & wait; done"
)

// stopsWith starts a program with no kill_signal, stops it, and checks which signal it has handled.
func (b *box) stopsWith(number string, args ...string) {
	b.Helper()
	b.gpm(append([]string{"start", "-n", "app", "--min-uptime", "1ms"}, args...)...)
	b.logged("listening")
	b.lacks(b.gpm("delete", "app"), "SIGKILL")
	log := b.read("../home/logs/app.log")
	b.has(log, "got "+number+"\n")
	b.same(strings.Count(log, "got "), 1)
	b.same(strings.Contains(log, "it has a handler for that signal"), number == "15")
	b.remove("../home/logs/app.log")
}

func TestANodeAppGetsTheSignalThatItHandles(t *testing.T) {
	withEachNode(t, func(b *box) {
		for code, number := range map[string]string{
			`handle('SIGTERM')`:                   "15",
			`handle('SIGINT')`:                    "2",
			`handle('SIGTERM'); handle('SIGINT')`: "2",
			passiveLibrary + `handle('SIGTERM')`:  "15",
			passiveLibrary + `handle('SIGINT')`:   "2",
			`handle('SIGINT'); handle('SIGTERM'); process.removeAllListeners('SIGINT')`: "15",
		} {
			b.write("app.js", nodeHandles+code)
			b.stopsWith(number, "app.js")
		}
	})
}

func TestABusyWorkerBehindNpmGetsSIGTERM(t *testing.T) {
	need(t, "npm")
	b := nodeBox(t)
	b.write("package.json", `{"scripts": {"start": "node app.js; true"}}`)
	b.write("app.js", nodeHandles+`handle('SIGTERM');
		setImmediate(() => {
			while (!require('fs').existsSync('release')) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
		})`)
	b.gpm("start", "npm", "-n", "app", "--", "start")
	b.logged("listening")
	b.killDaemon()
	stopped := b.background("stop", "app")
	b.logged("sent SIGTERM")
	b.write("release", "")
	b.same(stopped().code, 0)
	b.has(b.logs(), "got 15")
}

func TestOtherProgramsGetTheSignalThatTheyHandle(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ interpreter, code, number string }{
		"python":           {"python3", pythonHandles + "signal.signal(15, handle)" + pythonWaits, "15"},
		"python on SIGINT": {"python3", pythonHandles + "signal.signal(2, handle)" + pythonWaits, "2"},
		"sigwait": {"python3", pythonHandles + "signal.pthread_sigmask(signal.SIG_BLOCK, [15])\n" +
			"print('listening', flush=True)\nhandle(int(signal.sigwait([15])), 0)", "15"},
		"sh":             {"sh", "trap 'echo got 15; exit' TERM" + shellWaits, "15"},
		"bash":           {"bash", "trap : EXIT; trap 'echo got 15; exit' TERM" + shellWaits, "15"},
		"bash on SIGINT": {"bash", "trap : EXIT; trap 'echo got 2; exit' INT" + shellWaits, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			need(t, c.interpreter)
			b := newBox(t)
			b.withoutRace()
			b.write("app", c.code)
			b.stopsWith(c.number, "app", "--interpreter", c.interpreter)
		})
	}
}

func TestAStrippedGoProgramGetsTheSignalThatItHandles(t *testing.T) {
	b := newBox(t)
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(b.dir, "app"), "./testdata/gosignals")
	b.same(finish(build), outcome{})
	b.asOrdinaryUser()
	b.stopsWith("15", "./app", "--", "15")
	b.stopsWith("2", "./app", "--", "15", "2")
}

func TestAShellsBackgroundJobIsNotLeftForSIGKILL(t *testing.T) {
	b := newBox(t)
	b.write("app.sh", "sleep 999 & echo listening; wait")
	b.gpm("start", "app.sh", "--kill-timeout", "1h")
	b.logged("listening")
	b.gpm("stop", "app")
	b.same(len(b.processes()), 2)
}

func TestAKnownServersMasterAloneGetsItsGracefulSignal(t *testing.T) {
	need(t, "gunicorn")
	b := newBox(t)
	b.write("slow.py", `import os, time
def application(_, respond):
    print('working', flush=True)
    while not os.path.exists('release'):
        time.sleep(0.01)
    respond('200 OK', [])
    return [b'finished']`)
	port := freePort()
	b.gpm("start", "gunicorn", "--port", port, "--drain-timeout", "1ms", "--kill-timeout", "1m",
		"--", "-b", "127.0.0.1:"+port, "slow")
	answered := make(chan string)
	go func() {
		body, _ := fetch(oneShot, "http://127.0.0.1:"+port)
		answered <- body
	}()
	b.logged("working")
	stopped := b.background("stop", "gunicorn")
	b.logged("graceful stop of Gunicorn")
	b.write("release", "")
	b.same(<-answered, "finished")
	b.same(stopped().code, 0)
}
