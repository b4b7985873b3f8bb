//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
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
	b.lines("events", 4)
	var types []ipc.EventType
	for line := range strings.Lines(b.read("events")) {
		var event ipc.Event
		b.must(json.Unmarshal([]byte(line), &event))
		b.same(event.App, "web")
		types = append(types, event.Type)
	}
	b.same(types[:4], "[deploy_failed unhealthy crash crash_loop]")
}

// inbox is a webhook that fails once. What it returns waits for the next alert.
func (b *box) inbox() (url string, next func() ipc.Alert) {
	alerts := make(chan ipc.Alert, 64)
	var failed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var alert ipc.Alert
		if json.NewDecoder(r.Body).Decode(&alert) != nil || alert.Type != "test" && !failed.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			alerts <- alert
		}
	}))
	b.Cleanup(server.Close)
	return server.URL + "/T0KEN", func() ipc.Alert { return wireAwait(b, alerts) }
}

func TestAWebhookGetsTheCauseOfACrashAndStaysSecret(t *testing.T) {
	b := nodeBox(t)
	url, next := b.inbox()
	said := b.refused("start", "crashing.js", "--webhook", "hooks.example/T0KEN")
	b.has(said, "webhook", "not a URL")
	port := freePort()
	said += b.gpm("start", "crashing.js", "-n", "web", "--port", port, "--webhook", url)
	b.talk(port, "GET /deep HTTP/1.0\r\n\r\n")
	alert := next()
	b.same(alert.Type, ipc.EventCrash)
	b.has(alert.Text, "web on ", "exited with code 1", "RangeError: no order 1")
	b.has(strings.Join(alert.Output, "\n"), "throw new RangeError", "Node.js v")

	b.write("ecosystem.toml", "[[apps]]\nname = 'web'\nscript = 'crashing.js'\nwebhook = '"+url+"2'\n")
	for _, command := range []string{"describe", "describe --json", "jlist", "why web", "check ecosystem.toml"} {
		said += b.gpm(strings.Fields(command)...)
	}
	b.lacks(said+b.logs(), "T0KEN")
	b.has(b.gpm("describe", "--show-env"), url)
}

func TestHooksForAllAppsHearOfJobsAndMemory(t *testing.T) {
	b := newBox(t)
	url, next := b.inbox()
	b.lacks(b.gpm("hooks", "--webhook", url, "--on-event", "cat >>events", "--test"), "T0KEN")
	b.same(next().Type, "test")
	b.gpm("start", "[ -e stuck ] && echo at it && sleep 600; true", "-n", "job",
		"--schedule", "@yearly", "--timeout", "3s")
	b.gpm("restart", "job")
	b.until("it has succeeded", func() bool { return !b.describe("job").LastSuccess.IsZero() })
	b.same(b.scrape()[`gpm_app_last_success_time_seconds{app="job"}`], float64(b.describe("job").LastSuccess.Unix()))

	b.write("stuck", "")
	b.try("restart", "job")
	alert := next()
	b.same(fmt.Sprint(alert.Type, alert.Output), "job_overran[at it]")
	b.has(b.settles("job", ipc.Scheduled)[0].LastExit.Cause, "timeout")
	b.gpm("reload", "job", "--overdue-after", "1s")
	b.same(next().Type, ipc.EventJobOverdue)
	b.has(b.gpm("describe", "job"), "wrong: its last run has failed", "has not succeeded for over 1s", "last success")

	b.gpm("start", "sleep 600", "-n", "fat", "--max-memory-restart", "1K", "--min-uptime", "1ms")
	b.same(next().Type, ipc.EventMemoryLimit)
	b.until("the restart is counted", func() bool { return b.ls("fat")[0].RestartsBy["memory"] > 0 })
	b.lines("events", 3)
}

func TestTheDocumentedAlertRulesPass(t *testing.T) {
	promtool := need(t, "promtool")
	b := newBox(t)
	rules, err := os.ReadFile("../../docs/alerts.yml")
	b.must(err)
	b.write("alerts.yml", string(rules))
	b.succeeds(promtool, "test", "rules", "alerts_test.yml")
}
