//go:build linux

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

var quickChecks = []string{"--health-interval", "50ms", "--health-timeout", "60s", "--min-uptime", "0", "--name", "web"}

func (b *box) ailing(flags ...string) (port string) {
	port = freePort()
	b.gpm(append(append([]string{"start", "ailing.js", "--port", port, "--health-check", "/healthz"}, quickChecks...),
		flags...)...)
	return port
}

func TestReleaseThatAnswers500GetsNoTraffic(t *testing.T) {
	b := nodeBox(t)
	port := b.ailing("-i", "4")
	before := b.pids()
	b.write("ailing.js",
		"require('http').createServer((q, s) => s.writeHead(500).end('no such table')).listen(process.env.PORT)")
	tally := b.load(port, "gpm reload web --listen-timeout 10s")
	b.lossless(tally, 1)
	b.has(tally.output, "GET /healthz: 500 Internal Server Error: no such table", "4 instances online with revision 1")
	b.online("web", 4)
	b.same(b.pids(), before)
}

func TestOnlyTheSickInstanceIsReplaced(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"request":     nil,
		"command":     {"--health-check", "curl -fsS http://127.0.0.1:$PORT/healthz"},
		"unix socket": {"--args", "app.sock", "--port", "0"},
		"proxy":       {"--port", "0", "--proxy", freePort()},
	} {
		t.Run(name, func(t *testing.T) {
			need(t, "curl")
			b := nodeBox(t)
			b.ailing(append(flags, "-i", "3")...)
			before := b.pids()
			b.write(fmt.Sprint("sick-", before[1]), "")
			b.logged(fmt.Sprintf("pid %d is unhealthy after 3 failed checks in a row", before[1]))
			after := b.online("web", 3)
			b.same([]bool{after[0].PID == before[0], after[1].PID == before[1], after[2].PID == before[2]},
				[]bool{true, false, true})
			b.same(after[1].LastExit.Cause, "unhealthy")
			b.has(b.logs(), "500")
		})
	}
}

// gpm moves the queue of a stalled instance to its siblings, and its own check must not go along.
func TestNoSiblingAnswersTheCheckOfAStuckInstance(t *testing.T) {
	b := nodeBox(t)
	b.ailing("-i", "2", "--health-timeout", "1s", "--drain-timeout", "100ms", "--kill-timeout", "100ms")
	stuck := b.pids()[0]
	b.must(syscall.Kill(stuck, syscall.SIGSTOP))
	b.logged(fmt.Sprintf("pid %d is unhealthy", stuck))
}

func TestUnhealthyInstanceIsOutOfSteering(t *testing.T) {
	b := nodeBox(t)
	port := b.ailing("-i", "2")
	sick := b.pids()[0]
	b.write("ailing.js", "setInterval(() => {}, 1000)") // Its replacement never comes up.
	b.write(fmt.Sprint("sick-", sick), "")
	b.settles("web", ipc.Unhealthy, ipc.Launching, ipc.Online)
	b.lossless(b.load(port, "true"), 0)
	b.has(b.gpm("ls"), "unhealthy")
	b.has(b.gpm("describe"), "database is down")

	b.remove(fmt.Sprint("sick-", sick))
	b.until("it serves again", func() bool { return b.get(port, "/") == fmt.Sprint("v1 ", sick) })
}

func TestInstancesThatAllFailStayInService(t *testing.T) {
	b := nodeBox(t)
	port := b.ailing("-i", "2")
	b.gpm("reload", "web", "--listen-timeout", "5s")
	b.online("web", 2)
	before := b.pids()
	b.write("sick", "")
	b.until("a replacement has failed", func() bool { return strings.Contains(b.logs(), "revision 2 failed") })
	tally := b.load(port, "true")
	b.lossless(tally, 0)
	b.same(len(tally.Answers) > 0, true)
	b.same(b.pids(), before)

	// An operator does not wait behind a replacement that cannot succeed.
	b.gpm("reload", "web", "--health-check", "/", "--listen-timeout", "60s")
	b.online("web", 2)
}

func TestCheckThatHangsIsEndedWithAllThatItStarted(t *testing.T) {
	b := newBox(t)
	b.has(b.refused("start", "sleep 1000", "--health-check", "sleep 999 & sleep 998", "--health-timeout", "100ms",
		"--listen-timeout", "3s", "--no-autorestart"), "health_timeout")
	b.until("only gpm is left", func() bool { return len(b.processes()) == 2 })
}

func TestHealthCheckReachesAProgramInAnyMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"fork", "cluster"} {
		t.Run(mode, func(t *testing.T) {
			b := newBox(t)
			port := b.serve("go", "--exec-mode", mode, "--health-check", "/")
			b.gpm("reload", "web")
			b.has(b.get(port, "/"), "v1")
		})
	}
}

func TestCheckThatBeganBeforeThePortOpenedIsRunAgain(t *testing.T) {
	b := nodeBox(t)
	b.write("late.js",
		"const t = setInterval(() => require('fs').existsSync('checking') && (clearInterval(t), "+
			"require('./ailing.js')), 10)")
	port := freePort()
	b.env = append(b.env, "PORT="+port)
	b.gpm("start", "late.js", "--health-timeout", "1h",
		"--health-check", "[ $PORT != "+port+" ] || { touch checking; sleep 1000; }")
	b.has(b.get(port, "/"), "v1")
}
