//go:build linux

package main

import (
	"bufio"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"gpm/ipc"
)

// taken holds a port, as another manager would.
func (b *box) taken() (port string) {
	port = freePort()
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	b.must(err)
	b.Cleanup(func() { listener.Close() })
	return port
}

const listensOnPort = "require('http').createServer((q, r) => r.end('ok')).listen(process.env.PORT, '127.0.0.1')"

func TestAStartWaitsForABusyServer(t *testing.T) {
	b := nodeBox(t)
	b.env = append(b.env, "PORT="+b.taken())
	b.write("busy.js", "while (process.cpuUsage().user + process.cpuUsage().system < 600_000);"+listensOnPort)
	b.has(b.refused("start", "busy.js", "--min-uptime", "1ms", "--max-restarts", "1"), "EADDRINUSE")
}

func TestAStartWaitsForABusyServerThatItsWrapperHasDetached(t *testing.T) {
	b := nodeBox(t)
	port := freePort()
	b.env = append(b.env, "PORT="+port)
	b.write("busy.js", "while (process.cpuUsage().user + process.cpuUsage().system < 600_000);"+listensOnPort)
	b.gpm("start", "(node busy.js &); exec sleep 600", "--min-uptime", "100ms")
	b.has(b.gpm("ls"), port)
}

func TestAStartWaitsForADeclaredPort(t *testing.T) {
	b := nodeBox(t)
	b.write("vars", "PORT="+b.taken())
	b.write("late.js", "setTimeout(() => "+listensOnPort+", 1000)")
	b.has(b.refused("start", "late.js", "--env-file", "vars", "--min-uptime", "1ms", "--max-restarts", "1"), "EADDRINUSE")
	b.has(b.gpm("start", "sleep", "--env-file", "vars", "--listen-timeout", "1s", "--", "600"), "gpm saw no port")
}

func TestAnInstanceMustListenWhereItsSiblingsDo(t *testing.T) {
	b := nodeBox(t)
	b.env = append(b.env, "PORT="+freePort())
	b.write("first.js", "if (process.env.GPM_INSTANCE === '0') "+listensOnPort+"; else setInterval(() => {}, 1000)")
	start := []string{"start", "first.js", "-i", "2", "--min-uptime", "4s", "--listen-timeout", "5s"}
	b.has(b.refused(start...), "while its siblings listen on 127.0.0.1:", "--accept-ports")
	b.gpm("delete", "first")
	b.gpm(append(start, "--accept-ports", "--min-uptime", "1ms")...)
	b.gpm("reload", "first")
}

func TestALongMinUptimeInAPM2FileHoldsNoCommand(t *testing.T) {
	b := newBox(t)
	b.write("pm2.json", `{"apps": [{"name": "web", "script": "sleep", "args": "600", "min_uptime": "1h"}]}`)
	b.gpm("start")
	b.online("web", 1)
}

// begin sends a request, and returns what waits for the whole answer.
func (b *box) begin(port, head string) func() string {
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	b.must(err)
	b.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, head+"\r\nHost: a\r\n\r\n")
	b.must(err)
	return func() string {
		answer, _ := io.ReadAll(bufio.NewReader(conn))
		return string(answer)
	}
}

// Each server answers /slow once the reload has outlasted its short drain. Its other connections never end.
var slowServers = map[string]string{
	"slow.js": `const fs = require('fs');
require('http').createServer((q, r) => {
  fs.appendFileSync('asked', 'x');
  if (q.url === '/events') return r.writeHead(200, { 'Content-Type': 'text/event-stream' }).write(': hello\n\n');
  setTimeout(() => r.end('whole'), 7000);
}).on('upgrade', () => fs.appendFileSync('asked', 'x')).listen(process.env.PORT, '127.0.0.1');`,
	"slow.py": `import http.server, os, time
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    def do_GET(self):
        with open('asked', 'a') as asked: asked.write('x')
        time.sleep(7 if self.path == '/slow' else 0)
        self.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwhole')
http.server.ThreadingHTTPServer(('127.0.0.1', int(os.environ['PORT'])), Handler).serve_forever()`,
}

func TestAReloadInForkModeWaitsForRequestsAlone(t *testing.T) {
	t.Parallel()
	for name, source := range slowServers {
		t.Run(name, func(t *testing.T) {
			need(t, "python3")
			b := nodeBox(t)
			port := freePort()
			b.write(name, source)
			b.gpm("start", name, "--port", port, "--drain-timeout", "1h")
			slow := b.begin(port, "GET /slow HTTP/1.1")
			b.begin(port, "GET /events HTTP/1.1")
			b.begin(port, "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket")
			b.until("all have been read", func() bool { return len(b.read("asked")) == 3 })
			b.gpm("reload", "slow")
			b.has(slow(), "whole")
		})
	}
}

func TestAWorkerGetsTimeToFinishAndAKillIsTold(t *testing.T) {
	b := newBox(t)
	b.write("worker.sh", "trap 'sleep 6; echo finished >>jobs; exit' INT TERM; echo >ready; while :; do sleep 1; done")
	b.gpm("start", "worker.sh", "--min-uptime", "1ms", "--on-event", "cat >>alerts", "--no-treekill")
	b.until("it has its trap", func() bool { return b.read("ready") != "" })
	b.remove("ready")
	b.gpm("reload", "worker")
	b.same(b.read("jobs"), "finished\n")
	b.until("it has its trap", func() bool { return b.read("ready") != "" })
	b.has(b.gpm("stop", "worker", "--kill-timeout", "10ms"), "with SIGKILL")
	b.until("the hook hears of it", func() bool { return strings.Contains(b.read("alerts"), string(ipc.EventKilled)) })
}

func TestALaterShellReplacesTheLast(t *testing.T) {
	b := newBox(t)
	b.write("ecosystem.toml", "[[apps]]\nname='web'\nscript='sleep'\nargs='600'\nmin_uptime=1\n")
	b.gpm("start")
	clean := b.env
	for _, deploy := range [][]string{{"reload", "ecosystem.toml"}, {"restart", "web", "--update-env"}} {
		b.env = append(slices.Clip(clean), "CI_JOB_TOKEN=glcbt-64-aB3dE6gH9jK2")
		b.gpm(deploy...)
		b.has(b.gpm("env", "web"), "glcbt")
		b.env = clean
		b.has(b.gpm(deploy...), "variables removed: CI_JOB_TOKEN")
		b.lacks(b.gpm("env", "web"), "glcbt")
		b.same(finish(b.command("/bin/grep", "-rl", "glcbt", b.home)).out, "")
	}
	b.gpm("rollback", "web") // The keeper still has it, in case the app needed it.
	b.has(b.gpm("env", "web"), "glcbt")
}

func TestWhatGpmGaveOneAppDoesNotPassToAnother(t *testing.T) {
	b := newBox(t)
	b.env = append(b.env, "FROM_SHELL=kept")
	b.write("vars", "DB_PASSWORD=hunter2\nLEVEL=info\n")
	b.write("boss.sh", "LEVEL=debug gpm start sleep -n web --min-uptime 1ms -- 600; exec sleep 600")
	b.gpm("start", "boss.sh", "--env-file", "vars", "--port", freePort(), "--no-wait")
	b.until("it has started the other", func() bool { return len(b.ls()) == 2 })
	env := b.gpm("env", "web")
	b.has(env, "FROM_SHELL", "debug")
	b.lacks(env, "hunter2", "PORT")
}

func TestAWorkersChildFinishesItsJob(t *testing.T) {
	b := nodeBox(t)
	b.write("job.sh", "echo >began; until [ -e asked ]; do sleep 0.05; done; echo >done")
	b.write("worker.js", `process.on('SIGTERM', () => require('fs').writeFileSync('asked', ''));
		require('child_process').execFile('sh', ['job.sh']);`)
	b.gpm("start", "worker.js", "--min-uptime", "1ms")
	b.until("the job has begun", func() bool { return b.read("began") != "" })
	b.gpm("stop", "worker")
	b.same(b.read("done"), "\n")
}
