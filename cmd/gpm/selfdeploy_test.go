//go:build linux

package main

import (
	"strconv"
	"strings"
	"testing"
)

// selfDeployer has an ordinary helper, and runs the code in the file "update.js" on a request for /update.
const selfDeployer = `const cp = require('child_process'), fs = require('fs');
const helper = cp.spawn('sleep', ['999'], { detached: true, stdio: 'ignore' });
require('http').createServer((request, response) => {
  if (request.url == '/update') eval(fs.readFileSync('update.js', 'utf8'));
  response.end(String(helper.pid));
}).listen(process.env.PORT, '127.0.0.1');`

// deployItself has the app start the script, and waits for the script's end.
// The script prints after its commands, so it needs a reader for its output.
func (b *box) deployItself(port, starter, commands string) {
	b.Helper()
	b.write("update.js", starter)
	b.write("update.sh", "set -e\n"+commands+"\necho deployed\necho deployed too >&2\necho yes > finished\n")
	helper, _ := strconv.Atoi(b.get(port, "/update"))
	b.until("the script has finished", func() bool { return b.read("finished") != "" })
	b.until("the app's helper has gone", func() bool { return !b.alive(helper) })
	b.remove("finished")
}

func (b *box) startSelfDeployer(flags ...string) (port string) {
	port = freePort()
	b.write("app.js", selfDeployer)
	b.gpm(append([]string{"start", "app.js", "--port", port, "--kill-timeout", "1h"}, flags...)...)
	return port
}

func TestAScriptOutlastsItsOwnCommandsOnItsApp(t *testing.T) {
	t.Parallel()
	const execs = `cp.exec('sh update.sh && true')`
	for name, c := range map[string]struct{ starter, commands, instances string }{
		"exec":   {execs, "gpm stop app; gpm start app", ""},
		"reload": {execs, "gpm reload app", "2"},
		"inherited": {
			`cp.spawn('sh', ['update.sh'], { stdio: 'inherit' })`,
			`ln -s "$(command -v gpm)" pm2; ./pm2 restart app | cat`, "",
		},
		"double fork": {
			`cp.exec('(sh update.sh 2>&1 | cat > update.log &)')`, "gpm delete app; gpm start app.js --port $PORT", "",
		},
		"kill":   {execs, "gpm kill; echo between; gpm start app.js --port $PORT", ""},
		"update": {execs, "gpm stop app; gpm update; gpm start app", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := nodeBox(t)
			if name == "exec" {
				b.asOrdinaryUser()
			}
			var flags []string
			if c.instances != "" {
				flags = []string{"-i", c.instances}
			}
			port := b.startSelfDeployer(flags...)
			b.deployItself(port, c.starter, c.commands)
			b.get(port, "/")
			if name == "exec" || name == "inherited" {
				b.logged("deployed too")
				b.has(b.logs(), "left sh (pid")
			}
		})
	}
}

func TestAScriptDeploysItsAppThroughPM2sLibrary(t *testing.T) {
	b := libraryBox(t)
	b.write("restart.js", `const pm2 = require('pm2');
		pm2.connect(() => pm2.restart('app', (error) => { process.exitCode = error ? 1 : 0; pm2.disconnect(); }))`)
	b.deployItself(b.startSelfDeployer(), `cp.exec('sh update.sh')`, "node restart.js")
}

func TestASparedScriptDoesNotHoldItsAppsPort(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	for name, flags := range map[string][]string{"its own socket": nil, "handoff": {"-i", "1"}} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			b.asOrdinaryUser()
			b.write("app.py", `import http.server, os, subprocess
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == '/update':
            self.server.script = subprocess.Popen(
                ['sh', 'update.sh'], pass_fds=[self.server.fileno()], stdout=subprocess.PIPE)
        self.send_response(200)
        self.end_headers()
http.server.HTTPServer(('127.0.0.1', int(os.environ['PORT'])), Handler).serve_forever()`)
			port := freePort()
			b.gpm(append([]string{"start", "app.py", "--port", port}, flags...)...)
			const binds = `python3 -c "import socket; socket.socket().bind(('127.0.0.1', 0))"`
			b.deployItself(port, "", "gpm stop app; "+binds+"; gpm start app")
			b.get(port, "/")
		})
	}
}

func TestOnlyItsOwnCommandSparesAScript(t *testing.T) {
	b := nodeBox(t)
	port := b.startSelfDeployer()
	startScript := func(command string) (pid int) {
		b.write("update.js", `cp.exec('`+command+` && echo $$ > script.pid && exec sleep 999')`)
		b.write("script.pid", "")
		b.get(port, "/update")
		b.until("the script's command has ended", func() bool {
			pid, _ = strconv.Atoi(strings.TrimSpace(b.read("script.pid")))
			return pid != 0
		})
		return pid
	}
	bystander := startScript("gpm reset app")
	b.gpm("restart", "app")
	b.same(b.alive(bystander), false)

	deployer := startScript("gpm restart app")
	b.same(b.alive(deployer), true)
	b.gpm("kill")
	b.same(b.alive(deployer), false)
}
