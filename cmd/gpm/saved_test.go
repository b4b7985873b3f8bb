//go:build linux

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpm/cmd/internal/systemd"
	"gpm/ipc"
)

func (b *box) nap(name string, flags ...string) {
	b.Helper()
	b.gpm(append(append([]string{"start", "sleep", "-n", name, "--min-uptime", "1ms"}, flags...), "--", "600")...)
}

func (b *box) statuses() (rows []string) {
	for _, i := range b.ls() {
		rows = append(rows, fmt.Sprintf("%d:%s:%s", i.ID, i.Name, i.Status))
	}
	return rows
}

// killBoth ends the keeper and the daemon as the OOM killer or a power cut would.
func (b *box) killBoth() {
	info := report[ipc.Info](b, "ping")
	b.must(syscall.Kill(info.DaemonPID, syscall.SIGSTOP))
	b.must(syscall.Kill(info.KeeperPID, syscall.SIGKILL))
	_ = syscall.Kill(info.DaemonPID, syscall.SIGKILL)
	b.until("both have gone", func() bool {
		conn, err := ipc.Dial(b.home)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
}

func TestResurrectStartsWhatWasRunning(t *testing.T) {
	b := newBox(t)
	b.nap("gone")
	b.nap("web", "-i", "1")
	b.nap("idle")
	b.gpm("start", "true", "-n", "job", "--schedule", "@yearly")
	b.gpm("start", "echo ran >>once", "-n", "once", "--no-autorestart")
	b.settles("once", ipc.Stopped)
	b.gpm("scale", "web", "2")
	b.gpm("stop", "idle")
	b.gpm("delete", "gone")
	b.gpm("config", "set", "web", "colour", "green")
	before := b.statuses()
	b.gpm("kill")
	b.has(b.gpm("ls"), "gpm resurrect")
	b.same(len(b.processes()), 0)

	b.nap("other") // A new daemon must not take the others for stopped.
	b.same(b.ls("web")[0].Status, ipc.Stopped)
	b.gpm("delete", "other")
	b.must(syscall.Kill(report[ipc.Info](b, "ping").KeeperPID, syscall.SIGTERM))
	b.until("all has ended", func() bool { return len(b.processes()) == 0 })

	b.gpm("resurrect")
	b.same(b.statuses(), before)
	pids := b.pids()
	b.gpm("resurrect")
	b.same(b.pids(), pids)
	b.same(b.read("once"), "ran\n")
	b.has(b.gpm("config", "get", "web"), "green")
	files, _ := filepath.Glob(b.home + "/state/*")
	for _, file := range files {
		info, _ := os.Stat(file)
		b.same(info.Mode(), "-rw-------")
	}
	b.has(fmt.Sprint(files), "web.json.previous")
	b.lacks(fmt.Sprint(files), "gone")
}

func TestARebootRunsTheProvenReleaseInOrder(t *testing.T) {
	b := nodeBox(t)
	b.ordered("true")
	b.gpm("start", "--only", "db")
	port := b.startRelease("--depends-on", "db")
	b.release("bad", "if (!require('fs').existsSync('"+b.dir+"/mended')) process.exit(1);")
	b.refused("reload", "web")
	b.write("mended", "")
	b.gpm("kill")
	said := b.gpm("resurrect")
	b.same(strings.Index(said, "db: starting") < strings.Index(said, "web: starting"), true)
	b.same(b.version(port), "one")
	b.gpm("kill")
	b.gpm("start", "db")
	b.same(b.ls("web")[0].Status, ipc.Stopped)
}

func TestASnapshotRestoresMissingApps(t *testing.T) {
	b := newBox(t)
	b.has(b.refused("save"), "--force")
	b.nap("a")
	b.nap("b")
	b.gpm("save")
	b.gpm("delete", "all")
	b.nap("c")
	b.gpm("resurrect")
	b.same(b.statuses(), "[1:a:online 2:b:online 0:c:online]")
	b.gpm("delete", "all")
	b.gpm("save", "--force")
	b.gpm("resurrect")
	b.same(len(b.ls()), 0)
}

func TestACorruptFileIsSetAsideAndReported(t *testing.T) {
	b := newBox(t)
	for _, name := range []string{"torn", "lost", "later", "well"} {
		b.nap(name)
	}
	b.gpm("kill")
	const later = `{"format":99,"content":{}}`
	for name, text := range map[string]string{
		"torn.json":          `{"format":1,"con`,
		"lost.json":          `{"format":1,"content":{}}`,
		"lost.json.previous": "",
		"later.json":         later,
	} {
		b.write("../home/state/"+name, text)
	}
	b.has(b.refused("resurrect"), "torn.json is corrupt", "previous copy is in use", "lost.json is corrupt",
		"no good previous copy", "a later version of gpm")
	b.same(b.statuses(), "[0:torn:online 3:well:online]")
	aside, _ := filepath.Glob(b.home + "/state/*.corrupt-*")
	b.same(len(aside), 2)
	b.has(b.refused("start", "sleep", "-n", "later", "--", "1"), "a later version of gpm")
	b.same(b.read("../home/state/later.json"), later)
}

func TestEachSavedFormatOpens(t *testing.T) {
	t.Parallel()
	formats, _ := filepath.Glob("../../supervisor/testdata/format-*")
	if len(formats) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, format := range formats {
		t.Run(filepath.Base(format), func(t *testing.T) {
			b := newBox(t)
			b.must(os.CopyFS(b.home, os.DirFS(format)))
			b.gpm("resurrect")
			b.same(b.statuses(), "[0:web:online 1:web:online 2:idle:stopped 3:job:scheduled 4:deleted:online]")
			web := report[[]ipc.App](b, "describe", "web", "--show-env")[0]
			b.same([]any{web.Revision, web.Env["COLOUR"], web.Spec.KillTimeout, web.Mode, len(web.History)},
				"[2 green 7s cluster 3]")
			b.has(b.gpm("config", "get", "web"), "limit")
			b.gpm("rollback", "web")
			b.has(procFile(b.pids("web")[0], "environ"), "COLOUR=red")
		})
	}
}

func TestAFullDiskFailsTheCommandAndLosesNothing(t *testing.T) {
	b := newBox(t)
	said := b.isolated(
		`mkdir -p "$GPM_HOME/state"; mount -t tmpfs -o size=256k none "$GPM_HOME/state"; trap 'gpm -s kill' EXIT
		gpm -s start sleep -n web --min-uptime 1ms -- 600
		gpm -s start sleep -n idle --min-uptime 1ms -- 600; before=$(gpm pid web)
		cat /dev/zero >"$GPM_HOME/state/filler" || true
		for command in "start sleep -n new --no-wait -- 600" "reload web" "scale web 2" \
			"config set web a 1" "stop idle"; do
			if gpm -s $command 2>&1; then echo "succeeded: $command"; fi
		done
		[ "$(gpm pid all)" = "$before" ]; gpm config get web
		rm "$GPM_HOME/state/filler"; until grep -q Halted "$GPM_HOME/state/idle.json"; do sleep 0.05; done
		gpm -s kill; gpm -s resurrect; gpm ls`)
	b.same(strings.Count(said, "no space left on device"), 5)
	b.same(strings.Count(said, "nothing has changed"), 4)
	b.lacks(said, "succeeded", `"a"`, "  new ")
	b.has(said, "web   online", "idle  stopped")
}

func TestSurvivorsOfAKilledKeeperAreReplaced(t *testing.T) {
	b := nodeBox(t)
	port := b.serve("node", "-i", "2")
	b.gpm("start", "trap '' INT; (setsid sleep 601 &); exec sleep 600", "-n", "stubborn", "--min-uptime", "50ms",
		"--kill-timeout", "100")
	before := b.pids()
	b.killBoth()

	// A line whose pid is another process's by now.
	stranger := b.streamOf(b.command(need(t, "sleep"), "602"))
	line, err := os.Readlink(fmt.Sprint(b.home, "/pids/", before[0]))
	b.must(err)
	b.must(os.Symlink(line, fmt.Sprint(b.home, "/pids/", stranger.Process.Pid)))

	b.has(b.gpm("ls"), "keeper was killed")
	b.online("web", 2)
	b.online("stubborn", 1)
	for _, pid := range before {
		b.same(b.alive(pid), false)
	}
	b.same(b.alive(stranger.Process.Pid), true)
	b.until("one set runs", func() bool { return len(b.processes()) == 2+2+2+1 })
	b.listening(0)
	b.answers(port, "v1")
	b.must(stranger.Process.Kill())
}

func TestResurrectTellsSystemdOfTheKeeper(t *testing.T) {
	b := newBox(t)
	socket, err := net.ListenPacket("unixgram", b.root+"/notify")
	b.must(err)
	defer socket.Close()
	b.env = append(b.env, "NOTIFY_SOCKET="+b.root+"/notify")
	b.gpm("resurrect")
	message := make([]byte, 100)
	b.must(socket.SetDeadline(time.Now().Add(patience)))
	n, _, err := socket.ReadFrom(message)
	b.must(err)
	b.same(string(message[:n]), fmt.Sprintf("MAINPID=%d\nREADY=1\n", report[ipc.Info](b, "ping").KeeperPID))
}

func TestAUnitFailsToStartBesideADaemonOutsideIt(t *testing.T) {
	b := newBox(t)
	b.nap("web")
	pids := b.pids()
	b.write("cgroup", "0::/system.slice/gpm-web.service\n")
	said := b.isolated(`sh -c 'mount --bind cgroup /proc/$$/cgroup &&
		NOTIFY_SOCKET=unheard exec gpm resurrect' 2>&1 || echo "status $?"`)
	b.has(said, "runs outside gpm-web.service", "gpm kill", fmt.Sprint("status ", systemd.ExitOutside))
	b.has(b.gpm("startup", "--print", "--user"), fmt.Sprint("RestartPreventExitStatus=", systemd.ExitOutside))
	b.same(b.pids(), pids)
}

func TestANewDaemonTakesNoProcessOfItsOwnForASurvivor(t *testing.T) {
	b := newBox(t)
	b.nap("dormant")
	b.gpm("kill")
	b.nap("web")
	for range 10 {
		pid, daemon := b.online("web", 1)[0].PID, report[ipc.Info](b, "ping").DaemonPID
		b.must(errors.Join(syscall.Kill(daemon, syscall.SIGSTOP), syscall.Kill(pid, syscall.SIGKILL)))
		b.until("it has gone", func() bool { return !b.alive(pid) })
		b.must(syscall.Kill(daemon, syscall.SIGKILL))
		b.until("it is replaced", func() bool { return b.ls("web")[0].PID != pid })
	}
	b.lacks(b.read("../home/gpm.log"), "keeper was killed")
	b.same(b.ls("dormant")[0].Status, ipc.Stopped)
}

func TestReportsSayWhetherAppsAreSaved(t *testing.T) {
	b := newBox(t)
	b.has(b.refused("describe", "web"), "there are none")
	b.has(b.gpm("resurrect"), "gpm: no app is saved in "+b.home)
	b.sleeper("web")
	b.gpm("kill")
	b.has(b.refused("describe", "web"), "`gpm resurrect` starts")
	b.lacks(b.gpm("resurrect")+b.gpm("resurrect"), "no app is saved")
}
