//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"gpm/ipc"
)

type profiled struct {
	ipc.Profiled
	File      string
	Functions []struct{ Name, File string }
}

func (b *box) startHot(flags ...string) (port string) {
	b.Helper()
	port = freePort()
	b.succeeds(lean, append(append([]string{"start", "hot.js", "-n", "web"}, flags...), "--", port)...)
	b.listening(1)
	return port
}

// poke does not wait for the answer.
func poke(port, path string) {
	go func() { _, _ = fetch(oneShot, "http://127.0.0.1:"+port+path) }()
}

// profiles waits out the end of an earlier profile, and takes one.
func (b *box) profiles(target string) {
	b.Helper()
	b.until("it can be profiled", func() bool {
		return finish(b.command(lean, "profile", target, "--for", "1ms")).code == 0
	})
}

func TestAProfileNamesTheHottestFunctionsOfTheServerBehindALauncher(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := freePort()
		b.start("node hot.js "+port+"; true", "-n", "web", "--log-blocked-loop", "1m")
		b.listening(1)
		pid := b.get(port, "/heat")
		b.has(b.gpm("profile", "web", "--for", "300ms", "-o", "web.cpuprofile"),
			"profiling pid "+pid, "by self time", "by total time", "simmer", " hot.js:6", "web.cpuprofile")
		info, err := os.Stat(b.dir + "/web.cpuprofile")
		b.must(err)
		b.same([]any{info.Mode(), json.Valid([]byte(b.read("web.cpuprofile")))}, "[-rw------- true]")

		first := b.stream("profile", "web", "--for", "5m")
		first.await("profiling pid")
		b.has(b.refused("profile", "web", "--heap"), "another profile")
		b.must(first.Process.Signal(syscall.SIGINT))
		first.await("interrupted")
		b.until("the profiler's thread has ended", func() bool {
			names, _ := filepath.Glob("/proc/" + pid + "/task/*/comm")
			for i, name := range names {
				text, _ := os.ReadFile(name)
				names[i] = string(text)
			}
			return !strings.Contains(fmt.Sprint(names), "Prof")
		})
		b.profiles("web")

		last := b.stream("profile", "web", "--for", "5m")
		last.await("profiling pid")
		b.succeeds(lean, "stop", "web")
		last.await("has ended before its profile was complete")
		left, _ := filepath.Glob(b.dir + "/.gpm-profile*")
		b.same(left, "[]")
	})
}

func TestAProfileReachesAnotherUsersWorkerAndExplainsWhatItCannot(t *testing.T) {
	b := rootBox(t)
	b.must(os.Chmod(b.dir, 0o755))
	b.write("idle.js", "setInterval(() => {}, 1000)")
	b.start("idle.js", "--user", "nobody")
	got := report[profiled](b, "profile", "idle", "--for", "10ms")
	b.same([]any{got.App, got.PID, ownerOf(got.File)}, []any{"idle", b.pids("idle")[0], 0})

	b.has(b.start("sleep 600; true", "-n", "nap", "--log-blocked-loop", "1s"), "log_blocked_loop has no effect")
	b.has(b.start("/bin/sleep", "--log-blocked-loop", "1s", "--", "600"), "log_blocked_loop has no effect")
	for args, refusal := range map[string]string{
		"sleep":                fmt.Sprintf("runs sleep; use `perf record -g -p %d`", b.pids("sleep")[0]),
		"all":                  "is not one app",
		"idle --for 6m":        "at most 5m",
		"idle --pid 1":         "none of its processes",
		"idle -o /dev/null":    "not a plain file",
		"idle -o no/where":     "cannot write in",
		"idle --heap --for 1s": "leave out --for",
	} {
		b.has(finish(b.command(lean, strings.Fields("profile "+args)...)).err, refusal)
	}
}

// stall is a file whose first write waits, and so holds a process in its snapshot.
type stall struct {
	once           sync.Once
	begun, release chan struct{}
}

func (s *stall) Write(piece []byte) (int, error) {
	s.once.Do(func() { close(s.begun) })
	<-s.release
	return len(piece), nil
}

// holdInSnapshot returns once instance 0 stands still. What it returns ends the caller.
func (b *box) holdInSnapshot() (hangUp func()) {
	b.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	file, failed := &stall{begun: make(chan struct{}), release: make(chan struct{})}, make(chan error, 1)
	go func() {
		_, err := ipc.NewClient(b.home).Profile(ctx, ipc.ProfileQuery{Target: "0", Heap: true}, file, nil)
		failed <- err
	}()
	select {
	case <-file.begun:
	case err := <-failed:
		b.Fatal(err)
	}
	return func() {
		cancel()
		close(file.release)
	}
}

func TestAnInstanceLeavesTheTrafficForItsSnapshotAndComesBack(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"sockets", "proxy"} {
		t.Run(way, func(t *testing.T) {
			b, front := nodeBox(t), freePort()
			flags := []string{"-i", "2", "--health-check", "/healthz", "--health-interval", "100ms"}
			flags = append(flags, "--health-timeout", "3s", "--health-failures", "1")
			if way == "proxy" {
				b.write("hot.js", strings.Replace(b.read("hot.js"), "process.argv[2]", "process.env.PORT", 1))
				flags = append(flags, "--proxy", "127.0.0.1:"+front)
			}
			port := b.startHot(flags...)
			if way == "sockets" {
				front = port
			}
			pids := b.pids("web")
			held, sibling := strconv.Itoa(pids[0]), strconv.Itoa(pids[1])
			var keeping *http.Client
			ask := func() string {
				answer, err := fetch(keeping, "http://127.0.0.1:"+front)
				b.must(err)
				return answer
			}
			b.until("a client keeps its connection to it", func() bool {
				keeping = &http.Client{Timeout: patience, Transport: new(http.Transport)}
				return ask() == held
			})

			hangUp := b.holdInSnapshot()
			checks := len(b.read("checks-" + sibling))
			b.until("a check would have timed out", func() bool {
				b.same([]string{ask(), b.get(front, "/")}, []string{sibling, sibling})
				return len(b.read("checks-"+sibling)) > checks+32
			})
			if way == "sockets" {
				b.killDaemon()
			}
			hangUp()
			b.until("it is back", func() bool { return b.get(front, "/") == held })
			b.profiles("0")
			b.same(b.pids("web"), pids)
		})
	}
}

func TestTheOnlyInstanceKeepsItsClientsThroughASnapshot(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := b.startHot()
		result := b.load(port, bin+"/"+lean+" profile web --heap -o heap", "-keepalive", "-c", "4", "-rate", "40")
		b.lossless(result, 0)
		b.has(result.output, "clients wait in the queue", "again in memory", "every secret")
		snapshot := b.read("heap")
		whole := len(snapshot) > ipc.MaxMessage && strings.HasSuffix(snapshot, "]}")
		b.same([]bool{whole, strings.Contains(snapshot, "a secret in the heap")}, "[true true]")
	})
}

func TestABlockedLoopIsLoggedWithItsStack(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := b.startHot("--log-blocked-loop", "1s", "--kill-timeout", "100ms")
		poke(port, "/block")
		b.logged("stuck")
		b.has(b.refused("profile", "web"), "its event loop is blocked")
		b.write("go", "")
		b.logged("was blocked for about")
		b.same(strings.Count(b.logs(), "stuck"), 1)

		b.succeeds(lean, "restart", "web", "--log-blocked-loop", "200ms")
		poke(port, "/regex")
		b.logged("runaway")
		b.succeeds(lean, "stop", "web")
		b.lacks(b.logs(), "debugger")
	})
}
