//go:build linux

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gpm/cmd/internal/view"
)

// findings takes the outcome of `gpm doctor --json`, whose exit code must agree with them.
func (b *box) findings(o outcome) map[string]view.Finding {
	b.Helper()
	var list []view.Finding
	if err := json.Unmarshal([]byte(o.out), &list); err != nil {
		b.Fatalf("%v: %s", err, o)
	}
	byCheck, code := map[string]view.Finding{}, 0
	for _, f := range list {
		byCheck[f.Check] = f
		if !f.OK {
			code = 1
		}
		if f.OK != (f.Remedy == "") {
			b.Errorf("only a failure has a remedy, and every one: %+v", f)
		}
	}
	b.same(o.code, code)
	return byCheck
}

func (b *box) doctor() map[string]view.Finding { return b.findings(b.try("doctor", "--json")) }

func TestDoctorPassesThisHostAndLeavesNothing(t *testing.T) {
	b := newBox(t)
	b.asOrdinaryUser()
	found := b.doctor()
	for _, check := range []string{"handoff", "steering", "sock_diag", "home", "daemon"} {
		if !found[check].OK {
			t.Errorf("%s: %+v", check, found[check])
		}
	}
	b.has(found["watch"].Summary, "folders")
	b.has(b.try("doctor").out, "ok    steering", "warn  boot", "remedy: run `gpm startup`")
	entries, err := os.ReadDir(b.root)
	b.must(err)
	b.same(entries, "[d app/]")
	b.same(b.processes(), []int{})
}

func TestDoctorFindsAnUnfitHome(t *testing.T) {
	b := newBox(t)
	b.must(os.Mkdir(b.home, 0o700))
	b.asOrdinaryUser()
	for mode, cause := range map[os.FileMode]string{
		0o700:                 "is private",
		0o755:                 "open to other users",
		0o500:                 "cannot write",
		0o777 | os.ModeSticky: "shared by all",
	} {
		b.must(os.Chmod(b.home, mode))
		b.has(b.doctor()["home"].Summary, cause)
	}
}

func TestDoctorJudgesTheDaemonThatRuns(t *testing.T) {
	b := newBox(t)
	limited := func(command string) outcome { return finish(b.command("/bin/sh", "-c", "ulimit -n 256; gpm "+command)) }
	b.has(b.findings(limited("doctor --json"))["descriptors"].Remedy, "ulimit")
	b.same(limited("metrics --listen "+freePort()).code, 0)
	found := b.doctor()
	b.has(found["descriptors"].Summary, "of 256 open")
	b.same(found["descriptors"].OK, false)
	b.has(found["daemon"].Summary, "metrics on 127.0.0.1:")

	b.must(os.WriteFile(filepath.Join(b.home, "metrics.json"), nil, 0o600))
	b.killDaemon()
	b.has(b.doctor()["daemon"].Remedy, "gpm metrics --listen")
}

// The kernel allows one seccomp listener for a process, and an app that gets its sockets by handoff has one.
func TestDoctorFindsThatHandoffIsRefused(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "gpm doctor --json >report; echo ended; exec sleep 1000", "--name", "inside", "-i", "1", "--no-wait")
	b.logged("ended")
	b.has(b.read("report"), "another seccomp listener", `"remedy":"use --proxy`)
}

func TestDoctorFindsNoLoopbackAndNoInotify(t *testing.T) {
	b := newBox(t)
	cmd := b.command("/bin/sh", "-c", "echo 0 >/proc/sys/user/max_inotify_instances && gpm doctor --json")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
	}
	o := finish(cmd)
	if o.code == -1 || strings.Contains(o.err, "max_inotify_instances") {
		t.Skip("this host gives no namespace with limits of its own: ", o)
	}
	found := b.findings(o)
	b.has(found["steering"].Remedy, "loopback")
	b.has(found["watch"].Remedy, "max_user_instances")
}
