//go:build linux

package main

import (
	"strings"
	"testing"

	"gpm/ipc"
)

func TestAttachAndInspect(t *testing.T) {
	b := nodeBox(t)
	b.write("echo.js", `process.stdin.on('data', (text) => console.log('got', JSON.stringify(String(text))));`)
	b.succeeds(lean, "start", "echo.js", "--node-args=--inspect-port=0", "--min-uptime", "1ms")
	b.succeeds(lean, "start", "sleep 600", "-n", "nap", "-i", "2", "-x", "--stdin", "empty", "--min-uptime", "1ms")
	cmd := b.command("gpm", "attach", "echo", ";")
	keys, err := cmd.StdinPipe()
	b.must(err)
	attached := b.streamOf(cmd)
	_, err = keys.Write([]byte("hello\n"))
	b.must(err)
	attached.await(`got "hello;"`)
	keys.Close()
	b.must(attached.Wait())
	b.has(b.piped("a\n", "attach", "1").err, "--stdin open")
	b.has(b.refused("attach", "nap"), "has 2 instances")

	url := report[object](b, "inspect", "echo")["url"]
	b.has(b.succeeds(lean, "inspect", "echo"), "ws://127.0.0.1:")
	b.same(report[object](b, "inspect", "echo")["url"], url)
	b.has(b.refused("inspect", "1"), "not a Node process")
}

func TestCleardump(t *testing.T) {
	b := newBox(t)
	for _, name := range []string{"deleted", "kept"} {
		b.succeeds(lean, "start", "sleep 600", "-n", name, "--min-uptime", "1ms", "-o", name+".log")
	}
	b.has(b.succeeds(lean, "logrotate"), "kept: at 50", "gpm reload kept --log-max-size")
	b.has(b.succeeds(lean, "report"), "daemon: version", "kept", "ok  ")
	b.sh("gpm() { " + bin + "/" + lean + ` "$@"; }; gpm save; gpm delete deleted`)
	b.has(b.gpm("cleardump"), "stay saved")
	b.succeeds(lean, "resurrect")
	b.settles("all", ipc.Online)
	b.succeeds(lean, "kill")
	b.succeeds(lean, "cleardump")
	b.has(b.succeeds(lean, "resurrect"), "no app is saved")
}

func TestVerbsThatNeedNoDaemon(t *testing.T) {
	b := newBox(t)
	b.has(b.succeeds(lean, "examples"), "gpm serve dist")
	b.same(report[map[string]struct{ Value float64 }](b, "sysinfos")["RAM Total"].Value > 0, true)
	b.has(b.refused("deepUpdate"), "not from `npm install -g`")
	b.succeeds(lean, "create", "new")
	b.has(b.refused("create", "new"), "exists")
	b.has(b.succeeds(lean, "check", "new/ecosystem.toml"), "sample")
	b.same(b.processes(), []int{})
}

func TestPullForwardAndBackward(t *testing.T) {
	need(t, "git")
	b := newBox(t)
	b.sh(`git config --global user.name a; git config --global user.email a@example.com; git init -q origin`)
	commit := func(script string) {
		b.write("origin/run.sh", script+"\n")
		b.sh("cd origin; git add .; git commit -qm next")
	}
	commit("exec sleep 601")
	b.sh("git clone -q origin tree")
	b.succeeds(lean, "start", "run.sh", "--cwd", "tree", "-i", "1", "--min-uptime", "300ms")
	runs := func(want string) {
		b.Helper()
		b.same(strings.TrimSpace(b.read("tree/run.sh")), "exec sleep "+want)
		b.until("it runs "+want, func() bool { return strings.Contains(procFile(b.pids("run")[0], "cmdline"), want) })
	}
	b.has(b.refused("backward", "run"), "no earlier commit")
	commit("exec sleep 602")
	commit("exec sleep 603")
	b.succeeds(lean, "pull", "run")
	runs("603")
	b.has(b.succeeds(lean, "forward", "run"), "already")
	b.succeeds(lean, "backward", "run")
	runs("602")
	b.succeeds(lean, "forward", "run")
	runs("603")

	commit("exit 1")
	b.succeeds(lean, "reload", "run", "--min-uptime", "1s")
	b.has(b.try("pull", "run").String(), "exit 1\n", "is back at commit")
	runs("603")
	b.write("tree/run.sh", "mine")
	b.has(b.refused("pull", "run"), "commit or stash")
	b.sh("cd tree; git commit -qam mine")
	b.has(b.refused("pull", "run"), "would be lost")
}
