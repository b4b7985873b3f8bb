//go:build linux

package main

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

func TestDescribeListsRecentExits(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "echo last words; exec sleep 600", "-n", "web", "--min-uptime", "1ms")
	b.gpm("reload", "web")
	b.loggedTimes("| last words", 2)
	b.must(syscall.Kill(b.online("web", 1)[0].PID, syscall.SIGSEGV))
	b.loggedTimes("| last words", 3)
	b.gpm("reload", "web", "--max-memory-restart", "1K")
	b.logged("(over max_memory_restart)")
	b.killDaemon()
	said := b.gpm("describe", "web")
	b.has(said, "recent exits", "revision 2: pid", "was ended by SIGSEGV\n      | last words", "revision 3: pid",
		"(over max_memory_restart)\n      |")
	b.lacks(said, "revision 1: pid")
}

func TestOnEventRunsAtALimitedRate(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "[ ! -e broken ] && exec sleep 600", "-n", "web", "-i", "1", "--min-uptime", "300ms",
		"--on-event", "cat >>events",
		"--health-check", "[ ! -e ill ]", "--health-interval", "20ms", "--listen-timeout", "1h")
	for range 3 {
		b.refused("reload", "web", "--build", "false")
	}
	b.lines("events", 1)
	b.write("ill", "")
	b.lines("events", 2)
	b.write("broken", "")
	b.refused("restart", "web")
	b.lines("events", 3)
	var types []ipc.EventType
	for line := range strings.Lines(b.read("events")) {
		var event ipc.Event
		b.must(json.Unmarshal([]byte(line), &event))
		b.same(event.App, "web")
		types = append(types, event.Type)
	}
	b.same(types[:3], "[deploy_failed unhealthy crash_loop]")
}
