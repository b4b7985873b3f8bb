//go:build linux

package main

import (
	"fmt"
	"strings"
	"testing"
)

// As tsx does, it listens on a private pipe and passes signals on.
const launcherScript = `#!/usr/bin/env node
require('net').createServer().listen(require('os').tmpdir() + '/launcher-' + process.pid + '.pipe', function () {
  const child = require('child_process').spawn('node', process.argv.slice(2), { stdio: 'inherit' });
  child.on('exit', (code) => this.close(() => process.exit(code ?? 1)));
  process.on('SIGINT', () => child.kill('SIGINT'));
});`

// It exits once the file "release" is there, so that a second signal would have time to arrive.
const countsSignals = `process.on('SIGUSR2', () => console.log('poked', process.pid));
process.on('SIGINT', () => {
  console.log('interrupted');
  setInterval(() => require('fs').existsSync('release') && process.exit(), 10);
});
const ready = () => process.send('ready');
if (process.argv[2]) require('http').createServer().listen(process.argv[2], ready);
else ready(setInterval(() => {}, 1000));`

func (b *box) writeLauncher() {
	b.write("launcher", launcherScript)
	b.same(finish(b.command("/bin/chmod", "+x", "launcher")).code, 0)
	b.write("package.json", `{"scripts": {"start": "./launcher web.js"}}`)
	b.env = append(b.env, "TMPDIR="+b.root)
}

func TestAnAppBehindALauncherGetsThePreloadAndEachSignalOnce(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"interpreter": {"web.js", "--interpreter", "./launcher", "--", freePort()},
		"npm":         {"npm", "--", "start", freePort()},
		"no port":     {"npm", "--", "start"},
	} {
		t.Run(name, func(t *testing.T) {
			need(t, "npm")
			b := nodeBox(t)
			b.writeLauncher()
			b.write("web.js", countsSignals)
			b.gpm(append([]string{"start", "-n", "web", "--wait-ready", "--kill-timeout", "1m"}, args...)...)
			b.gpm("signal", "USR2", "web", "--server")
			b.logged(fmt.Sprint("poked ", b.pids("--server")[0]))
			b.same(b.pids("--server")[0] != b.pids()[0], true)

			stopped := b.background("stop", "web")
			b.logged("interrupted")
			b.write("release", "")
			b.same(stopped().code, 0)
			b.same(strings.Count(b.logs(), "interrupted"), 1)
		})
	}
}

func TestALaunchersPipeIsNoPort(t *testing.T) {
	need(t, "npm")
	b := nodeBox(t)
	b.writeLauncher()
	b.write("web.js", "throw new Error('bad release')")
	b.has(b.refused("start", "npm", "--min-uptime", "1m", "--", "start"), "exited with code 1")
}

func TestALauncherThatOutlivesItsAppGetsTheSignalToo(t *testing.T) {
	b := nodeBox(t)
	b.write("watcher.js", `require('child_process').spawn('node', ['plain.js', process.argv[2]], { stdio: 'inherit' });
		setInterval(() => {}, 1000)`)
	port := freePort()
	b.gpm("start", "watcher.js", "--port", port, "--kill-timeout", "1h", "--", port)
	b.gpm("stop", "watcher")
	b.same(len(b.processes()), 2)
}
