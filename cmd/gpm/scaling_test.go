//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gpm/ipc"
)

var drowsy = []string{"-i", "0..2", "--scale-down-after", "100ms"}

func (b *box) asleep(app string) ipc.Instance {
	b.Helper()
	return b.settles(app, ipc.Sleeping)[0]
}

// startDrowsy starts a server that is behind the proxy, or else has the port itself.
func (b *box) startDrowsy(kind string, flags ...string) (port string) {
	b.Helper()
	if kind != "proxy" {
		return b.serve(kind, slices.Concat(drowsy, flags)...)
	}
	port = freePort()
	b.start(slices.Concat([]string{"exec goplain $PORT", "--name", "web", "--proxy", port}, drowsy, flags)...)
	return port
}

func eachSleeper(t *testing.T, test func(b *box, kind string)) {
	t.Parallel()
	for _, kind := range []string{"node", "go", "proxy"} {
		t.Run(kind, func(t *testing.T) { test(newBox(t), kind) })
	}
}

func TestASleepingAppAnswersItsNextClientWhateverGPMHasBeenThrough(t *testing.T) {
	eachSleeper(t, func(b *box, kind string) {
		if kind == "go" {
			b.asOrdinaryUser()
		}
		port := b.startDrowsy(kind, "--health-check", "/", "--health-interval", "100ms")
		row := b.asleep("web")
		b.same(row.PID, 0)
		b.has(fmt.Sprint(row.Addresses), port)

		b.env = append(b.env, "VERSION=v2")
		b.gpm("reload", "web", "--update-env")
		b.asleep("web")
		b.killDaemon()
		b.has(b.get(port, "/"), "v2")

		b.same(b.asleep("web").LastExit.Cause, "idle")
		b.gpm("kill")
		b.has(b.gpm("resurrect"), "sleeping until a client comes")
		b.same(b.ls("web")[0].Status, ipc.Sleeping)
		b.has(b.get(port, "/"), "v2")
		b.has(b.logs(), "sleeping: it has had no client for 100ms", "waking: a client has come")

		b.asleep("web")
		b.gpm("stop", "web")
		b.same(refuses(port), true)
	})
}

func TestClientsThatComeAsItFallsAsleepAreAnswered(t *testing.T) {
	eachSleeper(t, func(b *box, kind string) {
		port := b.startDrowsy(kind)
		for events := b.stream("events"); strings.Count(events.String(), "waking") < 2; {
			slept := strings.Count(events.String(), "sleeping")
			for began := time.Now(); strings.Count(events.String(), "sleeping") == slept && time.Since(began) < patience; {
				time.Sleep(time.Millisecond)
			}
			var clients sync.WaitGroup
			for range 20 {
				clients.Go(func() {
					if answer, err := fetch(oneShot, "http://127.0.0.1:"+port); !strings.HasPrefix(answer, "v1") {
						b.Errorf("%q, %v", answer, err)
					}
				})
			}
			clients.Wait()
			if b.Failed() {
				return
			}
		}
	})
}

// An app beside it, which nobody uses, shows that gpm has had the time.
func TestAnAppWithClientsStaysAwake(t *testing.T) {
	eachSleeper(t, func(b *box, kind string) {
		b.withoutRace()
		port := b.startDrowsy(kind, "--scale-down-after", "2s")
		outlast := func(use func()) {
			answer := b.get(port, "/")
			b.start("goplain", "--name", "unused", "-i", "0..1", "--scale-down-after", "3s", "--", freePort())
			b.until("the other sleeps", func() bool {
				use()
				return b.ls("unused")[0].Status == ipc.Sleeping
			})
			b.same(b.get(port, "/"), answer)
			b.gpm("delete", "unused")
		}
		outlast(func() { b.get(port, "/") })
		if kind == "go" {
			conn, err := net.Dial("tcp", "127.0.0.1:"+port)
			b.must(err)
			defer conn.Close()
			outlast(func() {})
		}
	})
}

func TestAWakeMayFailOnceAndTakeLongerThanAnOutage(t *testing.T) {
	b, port := newBox(t), freePort()
	line := "rm broken && exit 1; test -e slow && sleep 6; exec goplain " + port
	b.start(append([]string{line, "--name", "web", "--listen-timeout", "60s"}, drowsy...)...)
	b.listening(1)
	b.asleep("web")
	b.write("broken", "")
	b.write("slow", "")
	b.has(b.get(port, "/"), "v1")
}

// A server that cannot be handed a connection gets those that wake it through the daemon.
func TestTheConnectionsThatWakeAServerOutlastUpdates(t *testing.T) {
	b, port := newBox(t), freePort()
	need(t, "python3")
	b.write("echo.py", `import asyncio, os, sys, time
while os.path.exists('wait'): time.sleep(0.01)
async def echo(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
        await writer.drain()
    writer.close()
async def main():
    await (await asyncio.start_server(echo, '127.0.0.1', int(sys.argv[1]), backlog=1024)).serve_forever()
asyncio.run(main())`)
	b.start(slices.Concat([]string{"echo.py", "--name", "web", "--port", port}, drowsy, []string{"--", port})...)
	b.asleep("web")
	b.write("wait", "")
	conns := make([]net.Conn, min(300, descriptorLimit()/16))
	for i := range conns {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		b.must(err)
		defer conn.Close()
		conns[i] = conn
	}
	b.remove("wait")
	echoes := func(conn net.Conn, sent []byte, meanwhile func()) {
		b.must(conn.SetDeadline(time.Now().Add(patience)))
		go func() { _, _ = conn.Write(sent) }()
		meanwhile()
		got := make([]byte, len(sent))
		_, err := io.ReadFull(conn, got)
		b.must(err)
		b.same(bytes.Equal(got, sent), true)
	}
	for _, conn := range conns {
		echoes(conn, []byte("hello"), func() {})
	}
	flood := make([]byte, 32<<20) // It fills every buffer on the way.
	_, _ = rand.NewChaCha8([32]byte{}).Read(flood)
	echoes(conns[0], flood, func() {
		b.gpm("update")
		b.gpm("update")
	})
	for _, conn := range conns {
		echoes(conn, []byte("still there"), func() {})
		conn.Close()
	}
	b.asleep("web")
}

func descriptorLimit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, 1<<20))
}

func TestAWakeWaitsForTheProcessThatStillSaves(t *testing.T) {
	b, port := nodeBox(t), freePort()
	b.write("web.js", `const fs = require('fs');
		const state = fs.existsSync('state') ? 'saved' : 'none';
		require('http').createServer((q, s) => s.end(state)).listen(`+port+`);
		process.on('SIGINT', () => setInterval(() => fs.existsSync('go') && process.exit(fs.writeFileSync('state', '')), 20))`)
	b.startWeb(append([]string{"--kill-timeout", "60s"}, drowsy...)...)
	b.settles("web", ipc.Stopping)
	answer := make(chan string)
	go func() {
		text, err := fetch(oneShot, "http://127.0.0.1:"+port)
		answer <- fmt.Sprint(text, " ", err)
	}()
	b.logged("waking")
	b.same(len(b.ls("web")), 1)
	b.write("go", "")
	b.same(<-answer, "saved <nil>")
}

func TestAnAppThatCouldNotBeWokenStaysAwake(t *testing.T) {
	b, port, other := nodeBox(t), freePort(), freePort()
	need(t, "python3")
	b.write("both.py", `import socket, sys, time
udp, unix = socket.socket(type=socket.SOCK_DGRAM), socket.socket(socket.AF_UNIX)
udp.bind(("127.0.0.1", int(sys.argv[1])))
unix.bind("own.sock")
unix.listen()
tcp = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    tcp.accept()[0].close()
`)
	b.start(slices.Concat([]string{"both.py"}, drowsy, []string{"--", other})...)
	b.logged("it never sleeps")
	b.has(b.logs("both"), "own.sock", "udp:127.0.0.1:"+other)

	b.servesOn(port)
	b.startWeb("-i", "0..1", "--scale-down-after", "2s")
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	b.must(err)
	b.write("web.js", "(")
	b.has(b.refused("reload", "web"), "neither shrinks nor sleeps")
	conn.Close()
	b.start("goplain", "--name", "unused", "-i", "0..1", "--scale-down-after", "3s", "--", freePort())
	b.asleep("unused")
	b.same(b.get(port, "/"), "ok")
	b.online("both", 1)
}

func TestASocketFileIsPutBackOrItsLossIsSaid(t *testing.T) {
	t.Parallel()
	for key, address := range map[string]string{
		"": "'run/web.sock'", "--listen": "{ fd: 3 }", "--proxy": "process.env.PORT",
	} {
		t.Run(key, func(t *testing.T) {
			b, flags := nodeBox(t), drowsy
			b.write("web.js", `require('http').createServer((q, s) => s.end('ok')).listen(`+address+`)`)
			b.write("run/other", "")
			if key != "" {
				flags = append([]string{key, "unix:" + b.dir + "/run/web.sock"}, drowsy...)
			}
			b.startWeb(flags...)
			b.asleep("web")
			b.remove("run/web.sock")
			b.until("the file is back", func() bool { _, err := os.Stat(b.dir + "/run/web.sock"); return err == nil })
			b.same(b.getUnix("run/web.sock"), "ok")

			b.asleep("web")
			b.must(os.Rename(b.dir+"/run", b.dir+"/away"))
			b.write("run/other", "")
			b.logged("web.sock has gone")
			b.has(b.try("reload", "web", "-i", "1").err, "web.sock has gone")
			b.gpm("stop", "web")
			b.gpm("start", "web")
			b.same(b.getUnix("run/web.sock"), "ok")
		})
	}
}

func TestARangeNeverShrinksForAServerThatOwnsItsSocketFile(t *testing.T) {
	b := newBox(t)
	need(t, "python3")
	b.write("own.py", `import os, socket, time
server = socket.socket(socket.AF_UNIX)
if os.path.exists("own.sock"):
    os.remove("own.sock")
server.bind("own.sock")
server.listen()
open(os.environ["NODE_APP_INSTANCE"] + ".ready", "w").close()
time.sleep(600)
`)
	b.has(b.start("own.py", "-i", "1..2", "--scale-down-after", "100ms", "--health-check",
		"test -e $NODE_APP_INSTANCE.ready"), "its count never falls")
	b.gpm("scale", "own", "2")
	b.killDaemon()
	b.start("goplain", "--name", "unused", "-i", "0..1", "--scale-down-after", "4s", "--", freePort())
	b.asleep("unused")
	b.online("own", 2)
}

func TestARangeWarnsOfAPortForEachInstance(t *testing.T) {
	b := newBox(t)
	b.has(b.start("exec goplain $PORT", "-i", "1..2", "--port", freePort(), "--increment-var", "PORT"),
		"each instance has a PORT of its own")
}

func TestResurrectFailsForASleepingAppWhoseFilesHaveGone(t *testing.T) {
	b, port := nodeBox(t), freePort()
	b.servesOn(port)
	b.startWeb(drowsy...)
	b.asleep("web")
	b.has(b.gpm("describe", "web"), "from 0 to 2, and falls after 100ms")
	b.write("wrapped.sh", "exec goplain "+freePort())
	b.start(slices.Concat([]string{"wrapped.sh"}, drowsy)...)
	b.start(slices.Concat([]string{bin + "/goplain " + freePort() + " 2>&1", "--name", "line"}, drowsy)...)
	b.asleep("wrapped")
	b.asleep("line")
	b.gpm("kill")
	b.remove("web.js")
	b.remove("wrapped.sh")
	o := b.try("resurrect")
	b.same(o.code, 1)
	b.has(o.err, "web.js", "wrapped.sh")
	b.has(o.out, "line: sleeping until")
}

func TestAFailedRenameLeavesASleepingAppItsPort(t *testing.T) {
	b := newBox(t)
	port := b.startDrowsy("go")
	b.asleep("web")
	b.must(os.MkdirAll(b.home+"/state/shop.json/in-the-way", 0o700))
	b.refused("restart", "web", "--name", "shop")
	b.has(b.get(port, "/"), "v1")
}

func TestAnInstanceThatIsSpareFinishesItsRequestsHoweverLong(t *testing.T) {
	b, port := nodeBox(t), freePort()
	b.write("web.js", `require('http').createServer((q, s) => {
		s.write(process.env.GPM_INSTANCE);
		const timer = setInterval(() => require('fs').existsSync('go') && s.end('done') && clearInterval(timer), 50);
	}).listen(`+port+`)`)
	b.startWeb("-i", "1..2", "--scale-down-after", "2s", "--drain-timeout", "1ms")
	var response *http.Response
	for index := make([]byte, 1); index[0] != '1'; {
		if len(b.ls()) == 1 {
			b.gpm("scale", "web", "2")
		}
		var err error
		response, err = oneShot.Get("http://127.0.0.1:" + port)
		b.must(err)
		defer response.Body.Close()
		_, err = response.Body.Read(index)
		b.must(err)
	}
	b.settles("web", ipc.Online, ipc.Draining)
	b.write("go", "")
	rest, err := io.ReadAll(response.Body)
	b.same(fmt.Sprint(string(rest), " ", err), "done <nil>")
	b.online("web", 1)
}

func TestWaitingConnectionsAddInstancesAndCalmDrainsThem(t *testing.T) {
	b, port := newBox(t), freePort()
	need(t, "python3")
	b.write("one.py", `import socket, sys, time
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])), backlog=128)
while True:
    with listener.accept()[0] as conn:
        if conn.recv(9999):
            time.sleep(0.02)
            conn.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok")
`)
	b.start("one.py", "-i", "1..2", "--scale-down-after", "1s", "--", port)
	b.listening(1)
	events := b.stream("events")
	b.lossless(b.load(port, "until grep -q 'staying at 2' "+events.name+"; do sleep 0.2; done", "-c", "16"), 0)
	b.has(events.String(), "scaling from 1 to 2 instances: connections wait", "but the range ends there")
	b.lossless(b.load(port, "until grep -q '(idle)' "+events.name+"; do sleep 0.2; done", "-c", "1", "-rate", "4"), 0)
	b.has(events.String(), "scaling from 2 to 1 instance: for 1s")
	b.online("one", 1)
}

func TestABlockedEventLoopAddsAnInstanceWhichAReloadKeeps(t *testing.T) {
	b, port := nodeBox(t), freePort()
	b.write("web.js", `require('http').createServer((q, s) => {
		Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
		s.end('ok');
	}).listen(`+port+`)`)
	b.startWeb("-i", "1..2")
	client := &http.Client{Timeout: patience, Transport: new(http.Transport)}
	defer client.CloseIdleConnections()
	events := b.stream("events")
	for began := time.Now(); !strings.Contains(events.String(), "scaling") && time.Since(began) < patience; {
		_, err := fetch(client, "http://127.0.0.1:"+port)
		b.must(err)
	}
	b.has(events.String(), "the event loop is")
	b.online("web", 2)
	b.lacks(events.String(), "deployed")
	b.gpm("reload", "web")
	b.online("web", 2)
	b.has(b.gpm("describe", "web"), "from 1 to 2")

	b.has(b.refused("scale", "web", "3"), "from 1 to 2", "gpm reload web -i")
	b.has(b.refused("scale", "web", "1..3"), "-i 1..3")
	b.has(b.gpm("scale", "web", "1"), "goes on following the load")
	b.gpm("reload", "web", "-i", "3")
	b.same(b.describe("web").Spec.MinInstances == nil, true)
	b.online("web", 3)
}

// A machine that is full refuses the instance, and gives the same reason.
func TestCPUAloneIsALoad(t *testing.T) {
	b := newBox(t)
	b.start("while :; do :; done", "--name", "spin", "-i", "1..2", "--max-cpu", "2%")
	b.logged("of its CPU")
}

func TestARangeGoesOnBesideAStoppedInstance(t *testing.T) {
	b := newBox(t)
	b.start("until [ -e busy ]; do sleep 0.2; done; while :; do :; done", "--name", "spin", "-i", "2..2", "--max-cpu", "2%")
	b.online("spin", 2)
	daemon := report[ipc.Info](b, "ping").DaemonPID
	b.gpm("stop", "1")
	b.write("busy", "")
	b.until("it is saturated", func() bool {
		return report[ipc.Info](b, "ping").DaemonPID != daemon || strings.Contains(b.logs(), "the range ends there")
	})
	b.same(report[ipc.Info](b, "ping").DaemonPID, daemon)
	b.settles("spin", ipc.Online, ipc.Stopped)
}

func TestJobsWakeAPoolAndAddWorkers(t *testing.T) {
	b := nodeBox(t)
	b.write("pool.js", `process.on('message', ({ type, id }) => {
		if (type === 'call') setTimeout(() => process.send({ type: 'reply', id, data: process.env.GPM_INSTANCE }), 50);
	})`)
	b.has(b.start(append([]string{"pool.js"}, drowsy...)...), "only `gpm map` wakes it",
		"scale_down_after is 100ms")
	b.asleep("pool")
	b.has(b.try("call", "pool", "1").String(), "it sleeps")
	jobs := b.command("gpm", "map", "pool")
	jobs.Stdin = strings.NewReader(strings.Repeat("1\n", 10_000))
	b.streamOf(jobs).await(`"1"`)
	b.has(b.logs(), "jobs wait for a worker")
}

func TestStickyClientsStayWhenAnInstanceComes(t *testing.T) {
	b := newBox(t)
	port := b.serve("go", "-i", "3", "--balance", "sticky")
	ask := func() (answers []string) {
		for i := range 64 {
			dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 1, byte(i+1))}}
			client := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}}
			answer, err := fetch(client, "http://127.0.0.1:"+port)
			b.must(err)
			answers = append(answers, answer)
		}
		return answers
	}
	before := ask()
	b.gpm("scale", "web", "4")
	newcomer, moved := fmt.Sprint("v1 ", b.pids()[3]), 0
	for i, answer := range ask() {
		if answer == newcomer {
			moved++
		} else {
			b.same(answer, before[i])
		}
	}
	b.same(moved > 8 && moved < 24, true)
	b.gpm("scale", "web", "3")
	b.same(ask(), before)
}
