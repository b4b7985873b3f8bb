//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

func (b *box) listener(flags ...string) {
	b.Helper()
	b.gpm(append([]string{"start", "listener.js", "--name", "app", "--wait-ready", "--min-uptime", "0"}, flags...)...)
}

func (b *box) loggedTimes(text string, count int) {
	b.Helper()
	b.until(fmt.Sprint("the log has ", text, " ", count, " times"), func() bool {
		return strings.Count(b.logs(), text) >= count
	})
	b.same(strings.Count(b.logs(), text), count)
}

func TestConfigReachesEveryInstanceWithNoRestart(t *testing.T) {
	withEachNode(t, func(b *box) {
		b.listener("-i", "3")
		before := b.pids()
		b.has(b.gpm("config", "set", "app", "level", "debug"), "version 1", "app[0]: delivered", "app[2]: delivered")
		b.gpm("config", "set", "app", "offset", "-1")
		b.has(b.gpm("config", "set", "app", "offset", "-1"), "unchanged")
		b.loggedTimes(`got {"type":"config","version":2,"data":{"level":"debug","offset":-1}}`, 3)
		b.same(b.pids(), before)

		b.gpm("config", "unset", "app", "level")
		b.gpm("scale", "app", "4")
		b.killDaemon()
		b.until("all listen again", func() bool { return b.try("send", "app", "1").code == 0 })
		b.loggedTimes(`"version":3,"data":{"offset":-1}}`, 4)
		b.same(b.gpm("config", "get", "app", "offset"), "-1\n")
		b.has(b.refused("config", "get", "app", "ofset"), `did you mean "offset"`)
	})
}

func TestLateListenerGetsTheConfigFirst(t *testing.T) {
	b := nodeBox(t)
	b.write("late.js", `setInterval(() => {}, 1e6); process.send('ready');
		process.on('SIGUSR2', () => process.on('message', (m) => console.log('got', JSON.stringify(m))))`)
	b.gpm("start", "late.js", "--wait-ready")
	b.has(b.gpm("config", "set", "late", "a", "[1]"), "does not listen")
	b.has(b.refused("send", "late", "1"), "does not listen")
	b.gpm("signal", "USR2", "late")
	b.logged(`got {"type":"config","version":1,"data":{"a":[1]}}`)
}

func TestConfigFileAndSignal(t *testing.T) {
	b := newBox(t)
	b.write("app.sh",
		`trap 'echo "now $(cat $GPM_CONFIG)"' HUP; echo "first $(cat $GPM_CONFIG)"; while :; do sleep 0.05; done`)
	declare := func(config string) {
		b.write("ecosystem.toml",
			"[[apps]]\nscript = 'app.sh'\nconfig_signal = 'HUP'\nmin_uptime = 300\n[apps.config]\n"+config)
	}
	declare("a = 1\nb = 2")
	b.gpm("start")
	b.logged(`first {"a":1,"b":2}`)
	b.has(b.gpm("config", "set", "app", "c", "x y"), "signalled")
	b.logged(`now {"a":1,"b":2,"c":"x y"}`)
	declare("a = 5")
	b.gpm("reload")
	b.logged(`first {"a":5,"c":"x y"}`)

	b.write("c.TOML", "[db]\r\nport = 1\r\n")
	b.gpm("config", "load", "app", "c.TOML")
	b.logged(`now {"db":{"port":1}}`)
	b.write("c.json", "\uFEFF{\"big\": 12345678901234567890}\r\n")
	b.gpm("config", "load", "app", "c.json")
	b.logged(`now {"big":12345678901234567890}`)
	b.write("bad.json", "{\n\"a\": 1,\n}")
	b.has(b.refused("config", "load", "app", "bad.json"), "bad.json, line 3")
	b.write("list.json", "[]")
	b.has(b.refused("config", "load", "app", "list.json"), "one object")
}

func TestSendAndCall(t *testing.T) {
	b := nodeBox(t)
	b.listener("-i", "2", "--shutdown-with-message")
	b.gpm("send", "1", `{"topic": "é"}`)
	b.logged(`1|app | got {"topic":"é"}`)
	b.lacks(b.logs("0"), "topic")
	for i, reply := range report[[]ipc.Delivery](b, "call", "app", "[1]") {
		b.same(string(reply.Data), fmt.Sprintf(`{"echo":[1],"pid":%d}`, b.pids()[i]))
	}
	b.has(b.refused("call", "app", `"fail"`), `app[1]: {"code":42}`)
	b.has(b.refused("call", "app", `"ignore"`, "--timeout", "50ms"), "did not reply within 50ms")
	b.has(b.refused("send", "app", "{a"), "not JSON")
	b.has(b.refused("send", "app", `{"type":"gpm:drain"}`), "gpm's own")
	b.has(b.piped(`"`+strings.Repeat("x", ipc.MaxMessage)+`"`, "send", "app", "-").err, "1 MiB")
	b.same(b.piped(`"`+strings.Repeat("x", ipc.MaxMessage-2)+`"`, "send", "0", "-").code, 0)
	b.has(b.refused("call", "0", `"crash"`), "ended before it had replied")

	b.gpm("stop", "app")
	b.same(b.ls()[1].LastExit.Code, 7)
	b.has(b.refused("send", "app", "1"), "does not run")
}

func TestBroadcastReachesSiblingsInOrder(t *testing.T) {
	b := nodeBox(t)
	b.listener("-i", "3")
	b.gpm("call", "0", `{"broadcast": 2000}`)
	b.loggedTimes(`"data":1999}`, 2)
	var want strings.Builder
	for n := range 2000 {
		fmt.Fprintf(&want, `got {"type":"broadcast","data":%d}`+"\n", n)
	}
	b.same([]bool{
		b.logs("--raw", "0") == "", b.logs("--raw", "1") == want.String(), b.logs("--raw", "2") == want.String(),
	}, []bool{true, true, true})
}

func TestChildThatDoesNotReadHarmsNobody(t *testing.T) {
	b := nodeBox(t)
	b.withoutRace() // It would take seconds over these megabytes.
	b.listener("-i", "2", "--out", "/dev/null")
	frozen := b.pids()[1]
	b.must(syscall.Kill(frozen, syscall.SIGSTOP))
	follower := b.stream("logs", "--grep", "undelivered|version")
	b.until("the sender is told", func() bool {
		b.gpm("call", "0", `{"bytes": 500000}`)
		return strings.Contains(follower.String(), `"instances":[1]`)
	})
	b.has(b.refused("config", "set", "app", "a", "1"), "app[1]: it has not read")
	follower.await(`0|app | got {"type":"config"`)
	b.must(syscall.Kill(frozen, syscall.SIGCONT))
	follower.await(`1|app | got {"type":"config"`)
}

func TestRubbishOnTheChannelIsRefused(t *testing.T) {
	need(t, "python3")
	b := newBox(t)
	b.write("rubbish.py", `
import os, socket, time
s = socket.socket(socket.AF_UNIX); s.connect(os.environ["GPM_CHANNEL"]); lines = s.makefile()
for line in b"\xff{", b'{"type":"gpm:listen","port":"x"}', b'{"type":7}\n{"type":"reply","id":{}}\n' + b"[" * 100000:
    s.sendall(line + b"\n"); print(lines.readline(), end="")
try: s.sendall(b"x" * (2 << 20))
except OSError: pass
print(lines.readline(), "done"); time.sleep(1000)`)
	b.gpm("start", "rubbish.py")
	daemon := b.gpm("ping")
	b.logged("done")
	b.has(b.logs(), "not JSON", "reserved", "exceeded max depth", "at most 1 MiB")
	b.same(b.gpm("ping"), daemon)
}

func TestExampleWorkers(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{
		"node":    "examples/worker.js",
		"python3": "examples/worker.py",
		"go":      "worker",
	} {
		t.Run(program, func(t *testing.T) {
			need(t, program)
			b := newBox(t)
			b.gpm("start", script, "-i", "2", fmt.Sprint("--wait-ready=", program != "node"))
			b.gpm("config", "set", "worker", "factor", "3")
			for range 2 {
				o := b.piped("\uFEFF1\r\n\r\n\"x\"\n{\n2.5", "map", "worker")
				b.has(o.out, `{"line":1,"data":3}`+"\n"+`{"line":3,"error":`, `{"line":4,"error":"it is not JSON`,
					`{"line":5,"data":7.5}`)
				b.same([]any{o.code, o.err}, []any{1, "error: 2 of 4 jobs failed; their results say why\n"})
				b.killDaemon()
			}
		})
	}
}

type echo struct {
	Line  int
	Data  struct{ Echo, PID any }
	Error string
}

func (b *box) results(output string) (results []echo) {
	b.Helper()
	for line := range strings.Lines(output) {
		var result echo
		b.must(json.Unmarshal([]byte(line), &result))
		results = append(results, result)
	}
	return results
}

func TestMapGivesOneResultForEachJobThoughAWorkerDies(t *testing.T) {
	b := nodeBox(t)
	b.listener("-i", "4")
	const jobs = 5000
	input := `"hold"` + "\n"
	for n := 2; n <= jobs; n++ {
		input += fmt.Sprintln(n)
	}
	ended := make(chan outcome)
	go func() { ended <- b.piped(input, "map", "app", "--concurrency", "3") }()
	b.logged("holding")
	holder := report[ipc.LogLine](b, "logs", "--nostream", "--grep", "holding").Instance
	b.must(syscall.Kill(b.pids()[holder], syscall.SIGKILL))
	b.loggedTimes("holding", 2)
	b.write("release", "")
	o := <-ended
	results := b.results(o.out)
	b.same([]any{o.code, len(results), results[0].Data.Echo}, []any{0, jobs, "hold"})
	for i, result := range results[1:] {
		b.same([]any{result.Line, result.Data.Echo}, []any{i + 2, i + 2})
	}

	o = b.piped("\"crash\"\n2\n", "map", "app", "--retries", "1")
	b.has(o.out, "failed on try 2", `{"line":2,"data":{"echo":2`)
	b.gpm("stop", "app")
	b.has(b.piped("1\n", "map", "app").err, "does not run")
}

func TestReloadAndScaleLetJobsFinish(t *testing.T) {
	b := nodeBox(t)
	b.listener("-i", "2")
	before := b.pids()
	ended := make(chan outcome)
	go func() { ended <- b.piped("\"hold\"\n\"hold\"\n", "map", "app", "--retries", "0") }()
	b.loggedTimes("holding", 2)
	b.gpm("scale", "app", "1")
	b.gpm("reload", "app")
	b.write("release", "")
	o := <-ended
	b.has(o.out, fmt.Sprint(`"pid":`, before[0]), fmt.Sprint(`"pid":`, before[1]))
	b.online("app", 1)
}

func TestEvents(t *testing.T) {
	b := nodeBox(t)
	b.listener()
	events, plain := b.stream("events", "--json"), b.stream("events", "app")
	b.until("both follow", func() bool {
		b.gpm("call", "app", `{"say": {"hits": 3}}`)
		return strings.Contains(events.String(), `"data":{"hits":3}`) &&
			strings.Contains(plain.String(), `app[0] {"hits":3}`)
	})
	port := freePort()
	b.gpm("start", "plain.js", "--name", "web", "-i", "1", "--health-check", "/", "--", port)
	b.gpm("reload", "web")
	b.gpm("stop", "web")
	events.await(`"message":"stopped"`)
	b.has(events.String(), `"type":"spawn","app":"web"`, "listens on 127.0.0.1:"+port, `"online"`, `"draining"`,
		`"deployed"`, `"signal":"SIGINT"`, "reloading to revision 2")
	b.lacks(plain.String(), "web")
}
