//go:build linux

package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

func TestADescendantThatShedsItsMarksIsStillStopped(t *testing.T) {
	need(t, "prlimit")
	b := newBox(t)
	const bare = `env -i GPM_HOME="$GPM_HOME" setsid sleep 600`
	for name, line := range map[string]string{
		"limit":      "prlimit --rss=unlimited " + bare,
		"limits":     "prlimit --rss=unlimited --locks=unlimited setsid sleep 600",
		"everything": "prlimit --rss=unlimited --locks=unlimited " + bare,
	} {
		b.start("("+line+" &); exec sleep 600", "-n", name)
	}
	b.until("each has left its session", func() bool {
		sleeping := 0
		for _, pid := range b.processes() {
			sleeping += strings.Count(procFile(pid, "comm"), "sleep")
		}
		return sleeping == 6
	})
	b.gpm("stop", "limit", "limits")
	b.same(len(b.processes()), 2+2)
	b.gpm("kill")
	b.until("nothing is left", func() bool { return len(b.processes()) == 0 })
}

func TestResurrectOnAFullDisk(t *testing.T) {
	b := nodeBox(t)
	said := b.isolated(
		`mkdir -p "$GPM_HOME"; mount -t tmpfs -o size=1m,mode=700 none "$GPM_HOME"; trap 'gpm -s kill' EXIT
		gpm -s start plain.js -i 2 --port 3000 -- 3000; gpm -s config set plain colour red; gpm -s kill
		cat /dev/zero >"$GPM_HOME/filler" || true
		gpm -s resurrect; curl -sS 127.0.0.1:3000; cat "$GPM_HOME"/run/*.json`, "curl")
	b.has(said, "v1 ", `{"colour":"red"}`)
}

func TestTheNextDaemonRemovesHalfWrittenFiles(t *testing.T) {
	b := newBox(t)
	b.sleeper("app")
	for _, name := range []string{"/state/.app.json1234", "/.snapshot.json5678", "/.hooks.json9"} {
		b.must(os.WriteFile(b.home+name, []byte("secret"), 0o600))
		b.killDaemon()
		_, err := os.Stat(b.home + name)
		b.same(os.IsNotExist(err), true)
	}
}

func TestALongLineReachesOutFileWhole(t *testing.T) {
	b := newBox(t)
	b.once("app", "head -c 3500000 /dev/zero | tr '\\0' x; echo; echo next", "-o", "out.log")
	b.until("both lines are there", func() bool { return strings.HasSuffix(b.read("out.log"), "next\n") })
	b.same(b.read("out.log") == strings.Repeat("x", 3500000)+"\nnext\n", true)
}

func TestCommandsGiveUpOnASilentDaemon(t *testing.T) {
	b := newBox(t)
	b.sleeper("app")
	underway := b.background("reload", "app", "--build", "touch building; sleep 600")
	b.until("it builds", func() bool { _, err := os.Stat(b.dir + "/building"); return err == nil })
	daemon := report[ipc.Info](b, "ping").DaemonPID
	b.must(syscall.Kill(daemon, syscall.SIGSTOP))
	for _, wait := range []func() outcome{
		underway, b.background("ls"), b.background("call", "app", "{}"), b.background("kill"),
	} {
		o := wait()
		b.same(o.code, 1)
		b.has(o.err, "the daemon did not answer")
	}
	b.must(syscall.Kill(daemon, syscall.SIGKILL))
	b.until("another answers, or has carried out the kill", func() bool { return b.try("kill").code == 0 })
}
