//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpm/ipc"
)

func TestInstancesHaveAnIndexAndAProcessGroup(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "echo index $NODE_APP_INSTANCE $GPM_INSTANCE; exec sleep 600", "--name", "a", "-i", "3",
		"--min-uptime", "0")
	for index, pid := range b.pids() {
		b.logged(fmt.Sprintf("%d|a | index %[1]d %[1]d", index))
		group, _ := syscall.Getpgid(pid)
		b.same(group, pid)
	}
}

func TestMaxFollowsAffinity(t *testing.T) {
	b := newBox(t)
	allowed := strings.FieldsFunc(strings.Split(procFile(syscall.Getpid(), "status"), "Cpus_allowed_list:")[1],
		func(r rune) bool { return r < '0' || r > '9' })
	started := finish(b.command(need(t, "taskset"), "-c", allowed[0], bin+"/gpm", "start", "sleep 600", "-i", "max",
		"--min-uptime", "0"))
	b.same(started.code, 0)
	b.same(len(b.ls()), 1)
	b.gpm("kill")
	b.gpm("start", "sleep 600", "-i", "-1", "--min-uptime", "0")
	b.same(len(b.ls()) <= max(runtime.NumCPU()-1, 1), true)
}

func TestCrashesBackOffAndGiveUp(t *testing.T) {
	b := newBox(t)
	b.asOrdinaryUser()
	b.write("crash.sh", "echo last words >&2; exit 7")
	b.has(b.refused("start", "crash.sh", "--max-restarts", "4", "--min-uptime", "1m"),
		"exited with code 7", "| last words")
	instance := b.settles("crash", ipc.Errored)[0]
	b.same([]int{instance.Restarts, instance.LastExit.Code}, []int{3, 7})
	b.has(b.logs(), "restarting in 100ms", "restarting in 200ms", "gave up")
	b.gpm("reset", "crash")
	b.same(b.ls()[0].Restarts, 0)

	b.write("crash.sh", "exec sleep 600")
	b.gpm("start", "crash", "--min-uptime", "0")
	b.online("crash", 1)
}

func TestStableInstanceComesBackWithoutDelay(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "sleep 600", "--min-uptime", "0", "--max-restarts", "1")
	for restarts := 1; restarts <= 3; restarts++ {
		b.must(syscall.Kill(b.pids()[0], syscall.SIGKILL))
		b.until("it is back", func() bool { i := b.ls()[0]; return i.Restarts == restarts && i.Status == ipc.Online })
	}
	b.lacks(b.logs(), "restarting in")
	b.has(b.gpm("describe", "sleep"), "SIGKILL")
}

func TestRestartPolicies(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, flags string
		exit          int
		status        ipc.Status
		says          string
	}{
		"one-off":    {"exit 0", "--no-autorestart", 0, ipc.Stopped, "code 0"},
		"no restart": {"exit 1", "--no-autorestart", 1, ipc.Stopped, "code 1"},
		"stop code":  {"exit 4", "--stop-exit-codes 3,4", 1, ipc.Stopped, "code 4"},
		"delay":      {"exit 1", "--restart-delay 1h", 1, ipc.Waiting, "restarting in 1h"},
		"exponential": {
			"exit 1", "--exp-backoff-restart-delay 20 --max-restarts 4", 1, ipc.Errored, "restarting in 45ms",
		},
		"not autostart": {"exit 1", "--no-autostart", 0, ipc.Stopped, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			b.write("app.sh", c.script)
			b.same(b.try(append([]string{"start", "app.sh", "--min-uptime", "1m"}, strings.Fields(c.flags)...)...).code,
				c.exit)
			b.settles("app", c.status)
			b.has(b.logs(), c.says)
		})
	}
}

func TestProgramThatCannotRunStaysUnderItsPolicy(t *testing.T) {
	b := newBox(t)
	b.write("junk", "\x00\x01")
	b.must(syscall.Chmod(b.dir+"/junk", 0o755))
	b.has(b.refused("start", "junk", "--max-restarts", "2"), "exec format error", "#!")
	b.settles("junk", ipc.Errored)
}

func TestMemoryLimitReloads(t *testing.T) {
	b := nodeBox(t)
	b.write("plain.js", b.read("plain.js")+"process.on('SIGUSR2', () => global.fat = Buffer.alloc(200e6, 1));")
	port := b.serve("node", "-i", "2", "--max-memory-restart", "180M")
	before := b.pids()
	b.lossless(b.load(port,
		fmt.Sprintf("gpm signal USR2 0 && while gpm ls --json | grep -q 'pid.:%d,'; do sleep 0.1; done", before[0]),
		"-path", "/slow"), 0)
	b.has(b.online("web", 2)[0].LastExit.Cause, "max_memory_restart")
	b.same(b.pids()[1], before[1])
}

func TestStopKillsWhatIgnoresTheSignal(t *testing.T) {
	b := nodeBox(t)
	b.write("app.js",
		"process.on('SIGTERM', () => console.log('got it')); process.send('ready'); setInterval(() => {}, 1000)")
	b.gpm("start", "app.js", "--wait-ready", "--kill-signal", "term", "--kill-timeout", "2s")
	b.has(b.gpm("stop", "app"), "SIGKILL", "raise kill_timeout")
	b.same(strings.Count(b.logs(), "got it"), 1)
	b.gpm("stop", "app")
}

func TestNoDescendantOutlivesItsInstance(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"stop", "crash"} {
		t.Run(end, func(t *testing.T) {
			b := newBox(t)
			b.asOrdinaryUser()
			need(t, "setsid")
			b.write("app.sh", "sleep 600 &\n(setsid sleep 600 &)\necho forked\nwait")
			b.gpm("start", "app.sh", "--no-autorestart", "--min-uptime", "0", "-k", "200ms")
			b.logged("forked")
			if end == "crash" {
				b.must(syscall.Kill(b.pids()[0], syscall.SIGKILL))
				b.settles("app", ipc.Stopped)
			} else {
				b.gpm("stop", "app")
			}
			b.same(len(b.processes()), 2)
		})
	}
}

func TestTreekillOffSignalsTheMainProcessAlone(t *testing.T) {
	b := nodeBox(t)
	b.write("app.js", `const who = process.argv[2] ?? 'main';
		process.on('SIGINT', () => { console.log(who, 'signalled'); process.exit() });
		if (who === 'main') require('child_process').fork(__filename, ['child'])
			.on('message', () => process.send('ready'));
		else { process.send('up'); setInterval(() => {}, 1000) }`)
	b.gpm("start", "app.js", "--wait-ready", "--no-treekill", "-k", "2s")
	b.gpm("stop", "app")
	b.has(b.logs(), "main signalled")
	b.lacks(b.logs(), "child signalled")
	b.same(len(b.processes()), 2)
}

// The port stays open for as long as an instance drains. A client that comes then must not be let in, and reset.
func TestAStopServesOrRefusesEachClient(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"own", "ordinary"} {
		t.Run(user, func(t *testing.T) {
			b := newBox(t)
			b.withoutRace()
			if user == "ordinary" {
				b.asOrdinaryUser()
			}
			port := b.serve("go", "-i", "2")
			tally := b.load(port, "gpm stop web", "-path", "/slow", "-rate", "0")
			delete(tally.Errors, "connection refused")
			b.same([]any{tally.Errors, tally.CommandExit}, "[map[] 0]")
			log, _ := os.ReadFile(b.home + "/gpm.log")
			b.lacks(string(log), "ports:")
		})
	}
}

func TestStopFinishesRequestsAndFreesThePort(t *testing.T) {
	b := nodeBox(t)
	port := freePort()
	b.write("app.js", `require('http').createServer((q, s) => { console.log('asked');
		setInterval(() => require('fs').existsSync('answer') && s.end('done'), 10) }).listen(process.argv[2])`)
	b.gpm("start", "app.js", "-i", "1", "--min-uptime", "1m", "--", port)
	answer := make(chan string)
	go func() { body, _ := fetch(oneShot, "http://127.0.0.1:"+port); answer <- body }()
	b.logged("asked")
	stop := b.background("stop", "app")
	b.settles("app", ipc.Draining)
	b.write("answer", "")
	b.same(<-answer, "done")
	b.same(stop().code, 0)
	listener, err := net.Listen("tcp", ":"+port)
	b.must(err)
	listener.Close()
}

func TestPortClosesInAnOutage(t *testing.T) {
	b := nodeBox(t)
	port := b.serve("node", "-i", "2")
	good := b.read("plain.js")
	b.write("plain.js", "process.exit(1)")
	b.gpm("signal", "KILL", "web")
	b.until("the port closes", func() bool { return refuses(port) })
	b.write("plain.js", good)
	b.online("web", 2)
	b.has(b.get(port, "/"), "v1")
}

// slowBoot has two instances that listen and wait for the file "ready", and a client that got in before the port shut.
func slowBoot(t *testing.T) (b *box, early net.Conn, boot func() outcome) {
	b, port := nodeBox(t), freePort()
	b.write("ready", "")
	b.write("app.js", `require('http').createServer((q, s) => s.end('served')).listen(process.argv[2], () => {
		console.log('bound');
		const wait = setInterval(() => require('fs').existsSync('ready') && (clearInterval(wait), process.send('ready')), 10) })`)
	b.gpm("start", "app.js", "-i", "2", "--wait-ready", "--listen-timeout", "5m", "--", port)
	b.gpm("kill")
	b.remove("ready")
	boot = b.background("resurrect")
	connects := func() bool {
		conn, err := net.DialTimeout("tcp", "127.0.0.1:"+port, time.Second)
		if err == nil {
			t.Cleanup(func() { conn.Close() })
			early = cmp.Or(early, conn)
		}
		return err == nil
	}
	b.until("the port opens", connects)
	b.until("both have bound it", func() bool { return strings.Count(b.logs(), "bound") == 4 })
	b.until("it lets nobody else in", func() bool { return !connects() })
	b.must(early.SetDeadline(time.Now().Add(patience)))
	_, err := io.WriteString(early, "GET / HTTP/1.0\r\n\r\n")
	b.must(err)
	return b, early, boot
}

func TestAClientOfASlowStartAtBootIsServed(t *testing.T) {
	b, early, boot := slowBoot(t)
	b.write("ready", "")
	answer, err := io.ReadAll(early)
	b.must(err)
	b.has(string(answer), "served")
	b.same(boot().code, 0)
}

func TestAClientOfASlowStartIsTurnedAwayWhenThatFails(t *testing.T) {
	b, early, boot := slowBoot(t)
	b.must(syscall.Kill(b.pids()[0], syscall.SIGKILL))
	_, err := io.ReadAll(early)
	b.same(errors.Is(err, syscall.ECONNRESET), true)
	b.write("ready", "")
	boot()
}

func TestTermToTheKeeperStopsEverything(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "sleep 600", "--min-uptime", "0")
	b.must(syscall.Kill(report[ipc.Info](b, "ping").KeeperPID, syscall.SIGTERM))
	b.until("all has exited", func() bool { return len(b.processes()) == 0 })
}

func TestShutdownByTheAppLeavesItsSiblingsSteered(t *testing.T) {
	b := newBox(t)
	need(t, "python3")
	// WEBrick does this to its listener as it exits.
	b.write("plain.py",
		strings.Replace(b.read("plain.py"), `Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()`,
			"s = Server(('127.0.0.1', int(sys.argv[1])), Handler)\n"+
				"try: s.serve_forever()\nfinally: s.socket.shutdown(2)",
			1))
	port := b.serve("python", "-i", "3")
	b.lossless(b.load(port, times(2, "gpm reload web"), "-path", "/slow"), 0)
	b.online("web", 3)
	unheard := b.pids()
	b.until("every instance has answered", func() bool {
		pid, _ := strconv.Atoi(strings.TrimPrefix(b.get(port, "/"), "v1 "))
		unheard = slices.DeleteFunc(unheard, func(other int) bool { return other == pid })
		return len(unheard) == 0
	})
}

func TestHandoffKeepsWhatTheProgramAskedFor(t *testing.T) {
	b := newBox(t)
	need(t, "python3")
	port := freePort()
	b.write("app.py", `import os, socket, sys, time
port = int(sys.argv[1])
with socket.socket() as trial:
    trial.bind(("0.0.0.0", port))
s = socket.socket()
s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
s.bind(("127.0.0.1", port))
udp = socket.socket(type=socket.SOCK_DGRAM); udp.bind(("127.0.0.1", port))
own = socket.socket(); own.bind(("127.0.0.1", 0)); own.listen()
print("has", os.get_blocking(s.fileno()), s.get_inheritable(),
	s.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY), s.getsockname())
s.listen()
time.sleep(600)`)
	b.gpm("start", "app.py", "-i", "1", "--accept-check=false", "--min-uptime", "1m", "--", port)
	b.logged("has True False 1 ('127.0.0.1', " + port + ")")
	b.same(b.ls()[0].Addresses, []string{"127.0.0.1:" + port})
	b.until("the wildcard is closed", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.2:"+port)
		return err != nil || conn.Close() != nil
	})
}
