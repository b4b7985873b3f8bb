//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

var servers = map[string]struct{ script, needs string }{
	"node":   {"plain.js", "node"},
	"go":     {"goplain", "go"},
	"python": {"plain.py", "python3"},
}

// serverBox has no race detector for Python, which gets its socket as Go does.
func serverBox(t *testing.T, language string) *box {
	b := newBox(t)
	if language == "python" {
		b.withoutRace()
	}
	return b
}

// crashBox runs as an ordinary user, as production does, but for one language that stands for root.
func crashBox(t *testing.T, language string) *box {
	b := serverBox(t, language)
	if language != "python" {
		b.asOrdinaryUser()
	}
	return b
}

// serve starts a server that knows nothing of gpm as web, and returns its port.
func (b *box) serve(language string, flags ...string) string {
	b.Helper()
	need(b.T, servers[language].needs)
	port, script := freePort(), servers[language].script
	if language == "go" {
		script = bin + "/" + script
	}
	b.gpm(slices.Concat([]string{"start", script, "--name", "web", "--min-uptime", "200ms"}, flags,
		[]string{"--", port})...)
	b.listening(1)
	b.until("gpm has seen the port", func() bool { return b.knownToListen("web") })
	return port
}

func TestReloadLosesNoRequest(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ language, user, flags string }{
		{"node", "own", "-path /"},
		{"node", "ordinary", "-path /slow"},
		{"node", "own", "-path /slow -keepalive"},
		{"node", "ordinary", "-path / -keepalive"},
		{"go", "own", "-path /slow"},
		{"go", "ordinary", "-path /"},
		{"python", "own", "-path /"},
		{"python", "ordinary", "-path /slow"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			b := serverBox(t, c.language)
			if c.user == "ordinary" {
				b.withoutRace()
				b.asOrdinaryUser()
			}
			port := b.serve(c.language, "-i", "4")
			before := b.pids()
			flags := append(strings.Fields(c.flags), "-rate", fmt.Sprint(*loadRate*2))
			b.lossless(b.load(port, times(3, "gpm reload web"), flags...), 0)
			for _, instance := range b.online("web", 4) {
				b.same(instance.Revision, 4)
			}
			b.same(slices.ContainsFunc(before, b.alive), false)
		})
	}
}

func TestBadReleaseLosesNoRequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ code, flags, says string }{
		"throws": {"throw new Error('broken release')", "", "broken release"},
		"crashes": {
			"require('http').createServer((q, s) => s.end('v2')).listen(process.argv[2], '127.0.0.1', " +
				"() => setTimeout(() => process.exit(3), 300))",
			"--min-uptime 30s", "exited with code 3",
		},
		"never listens": {"setInterval(() => {}, 1000)", "--listen-timeout 1s", "it listens on no port"},
		"exits 0":       {"", "", "exited with code 0"},
	} {
		t.Run(name, func(t *testing.T) {
			b := nodeBox(t)
			port := b.serve("node", "-i", "4")
			before := b.pids()
			b.write("plain.js", c.code)
			tally := b.load(port, "gpm reload web "+c.flags)
			b.lossless(tally, 1)
			b.has(tally.output, c.says, "4 instances online with revision 1")
			b.same(tally.Answers["v2"], 0)
			b.online("web", 4)
			b.same(b.pids(), before)
			b.same(report[[]ipc.App](b, "describe")[0].Spec.ListenTimeout, "30s")
		})
	}
}

func TestKilledDaemonLosesNoRequest(t *testing.T) {
	t.Parallel()
	for language := range servers {
		t.Run(language, func(t *testing.T) {
			b := crashBox(t, language)
			port := b.serve(language, "-i", "4")
			before, first := b.pids(), report[ipc.Info](b, "ping")
			b.lossless(b.load(port, fmt.Sprintf("kill -9 %d && gpm ls", first.DaemonPID)), 0)
			second := report[ipc.Info](b, "ping")
			b.same(b.pids(), before)
			b.same(second.KeeperPID, first.KeeperPID)
			b.same(second.DaemonPID == first.DaemonPID, false)
			b.lossless(b.load(port, "gpm reload web"), 0)
		})
	}
}

func TestDaemonKilledInAReloadLeavesOneProcessForEachInstance(t *testing.T) {
	b := nodeBox(t)
	port := b.serve("node", "-i", "2")
	before := b.pids()
	reload := b.background("reload", "web", "--min-uptime", "1h")
	b.settles("web", ipc.Online, ipc.Launching, ipc.Online)
	b.must(syscall.Kill(report[ipc.Info](b, "ping").DaemonPID, syscall.SIGKILL))
	b.has(reload().String(), "exit 1", "the daemon ended")
	b.online("web", 2)
	b.same(b.pids(), before)
	b.same(len(b.processes()), 2+2)
	b.has(b.get(port, "/"), "v1")
}

func TestScalingLosesNoRequest(t *testing.T) {
	t.Parallel()
	for language := range servers {
		t.Run(language, func(t *testing.T) {
			b := serverBox(t, language)
			port := b.serve(language, "-i", "4")
			b.lossless(b.load(port, "gpm scale web 1 && gpm scale web +4 && gpm scale web -1", "-path", "/slow"), 0)
			for index, instance := range b.online("web", 4) {
				b.same(instance.Index, index)
			}
		})
	}
}

func TestNodeInForkModeMakesClientsWait(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := b.serve("node")
		b.lossless(b.load(port, "gpm reload web && gpm restart web"), 0)
		b.listening(1)
		b.lossless(b.load(port, "gpm reload web", "-keepalive"), 0)
	})
}

func TestNodeBehindNpmLosesNoRequest(t *testing.T) {
	withEachNode(t, func(b *box) {
		need(b.T, "npm")
		port := freePort()
		b.write("package.json", `{"version": "1.2.3", "scripts": {"start": "node plain.js `+port+`"}}`)
		b.gpm("start", "npm", "-i", "2", "--", "start")
		b.listening(1)
		b.lossless(b.load(port, "gpm reload npm", "-keepalive"), 0)
		b.has(b.gpm("describe", "npm"), "preload")
		b.has(b.gpm("jlist"), `"version":"1.2.3"`)
		b.gpm("stop", "npm")
		b.same(len(b.processes()), 2)
	})
}

func TestKilledInstanceStrandsNoConnection(t *testing.T) {
	t.Parallel()
	for language := range servers {
		t.Run(language, func(t *testing.T) {
			b := crashBox(t, language)
			port := b.serve(language, "-i", "4")
			// It is stopped first, so that connections queue up on its socket.
			tally := b.load(port,
				fmt.Sprintf("kill -STOP %[1]d && gpm ls && kill -9 %[1]d && gpm start web", b.pids()[1]))
			for kind := range tally.Errors {
				if strings.Contains(kind, "refused") || strings.Contains(kind, "timeout") {
					t.Errorf("%v", tally.Errors)
				}
			}
			b.same(tally.Failed <= 64, true)
			b.online("web", 4)
		})
	}
}
