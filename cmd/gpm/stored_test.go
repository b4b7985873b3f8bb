//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

func (b *box) stored(name string) string { return b.read("../home/" + name) }

// editStored replaces text in a file of the home, given pairs of the old and the new.
func (b *box) editStored(name string, pairs ...string) {
	b.Helper()
	text := b.stored(name)
	for i := 0; i < len(pairs); i += 2 {
		b.has(text, pairs[i])
		text = strings.ReplaceAll(text, pairs[i], pairs[i+1])
	}
	b.write("../home/"+name, text)
}

// crashOnce kills an app's only instance, and waits for the next.
func (b *box) crashOnce(app string) {
	b.Helper()
	pid := b.online(app, 1)[0].PID
	b.must(syscall.Kill(pid, syscall.SIGKILL))
	b.until("it is replaced", func() bool { return b.online(app, 1)[0].PID != pid })
}

func TestUnknownKeysOfAnAppAreKept(t *testing.T) {
	for _, source := range []string{"state/web.json", "snapshot.json"} {
		t.Run(filepath.Base(source), func(t *testing.T) {
			b := newBox(t)
			b.nap("web")
			b.gpm("save")
			if source == "snapshot.json" {
				b.gpm("delete", "web")
			}
			b.gpm("kill")
			b.editStored(source,
				`"spec":{`, `"spec":{"later_spec":[1],`, `"Kind":`, `"later_revision":2,"Kind":`,
				`"Proven":`, `"later_app":{"a":3},"Proven":`, `"Slots":[{`, `"Slots":[{"later_slot":4,`,
				`"History":[{`, `"History":[{"later_attempt":5,`)
			b.lacks(b.gpm("resurrect"), "corrupt")
			b.online("web", 1)

			b.killDaemon() // The next daemon has only the keeper's records.
			b.gpm("restart", "web")
			b.gpm("restart", "web", "--name", "shop")
			b.gpm("scale", "shop", "2")
			b.gpm("save")
			for _, name := range []string{"state/shop.json", "snapshot.json"} {
				b.has(b.stored(name), `"later_revision":2`, `"later_app":{"a":3}`, `"later_attempt":5`)
				b.same(strings.Count(b.stored(name), `"later_slot":4`), 1)
				b.same(strings.Count(b.stored(name), `"later_spec":[1]`), strings.Count(b.stored(name), `"spec":`))
			}
		})
	}
}

func TestUnknownKeysOfTheOtherFilesAreKept(t *testing.T) {
	b := newBox(t)
	b.nap("web")
	b.gpm("hooks", "--on-event", "true")
	b.gpm("web", "--listen", freePort())
	b.crashOnce("web")
	b.until("the crash is stored", func() bool { return b.stored("crashes/web.json") != "" })
	files := map[string][]string{
		"state/web.json":   {`"format":`, `"Proven":`}, // The keeper's records lack these.
		"hooks.json":       {`"format":`, `"on_event":`},
		"web.json":         {`"version":`, `"token":`},
		"crashes/web.json": {`"app":`, `"error":`},
	}
	for name, keys := range files {
		b.editStored(name, keys[0], `"later_a":1,`+keys[0], keys[1], `"later_b":2,`+keys[1])
	}
	b.killDaemon()

	b.gpm("hooks", "--on-event", "false")
	b.gpm("web", "--read-only")
	b.gpm("config", "set", "web", "colour", "green")
	b.crashOnce("web")
	b.until("the second crash is stored", func() bool {
		return strings.Contains(b.stored("crashes/web.json"), `"count":2`)
	})
	b.has(b.stored("hooks.json")+b.stored("web.json")+b.stored("state/web.json"), `"false"`, "read_only", "green")
	for name := range files {
		b.has(name+b.stored(name), `"later_a":1`, `"later_b":2`)
	}
}

func TestAnAppThatBreaksTodaysRulesGoesOn(t *testing.T) {
	b := newBox(t)
	b.nap("web", "--health-check", "true")
	b.gpm("kill")
	b.editStored("state/web.json", `"log_retain":5`, `"log_retain":5000,"log_type":"xml","stop_exit_codes":[300]`,
		`"namespace":"default"`, `"namespace":"-"`, `"balance":"adaptive"`, `"balance":"least","parallel":"half"`,
		`"health_interval":"10s"`, `"health_interval":"9000h0m0s","cron_restart":"at dawn","watch":["[a"]`)
	b.lacks(b.gpm("resurrect"), "corrupt")
	b.crashOnce("web")
	b.logged("no file is watched")
	b.lacks(b.logs(), "time for cron_restart")
	b.killDaemon()
	b.has(b.gpm("describe", "web"), "sleep")
	b.gpm("jlist")
	b.has(b.refused("reload", "web"), "namespace", "choose another")
	b.online("web", 1)
	b.gpm("stop", "web")
	b.has(b.stored("state/web.json"), `"parallel":"half"`, `"log_type":"xml"`)
	b.gpm("delete", "web")
	b.same(len(b.ls()), 0)
}

func TestADeclaredValueIsNotTakenForAnOldDefault(t *testing.T) {
	b := newBox(t)
	b.nap("web", "--kill-signal", "SIGINT", "--kill-timeout", "5s")
	b.killDaemon()
	b.gpm("save")
	b.gpm("kill")
	b.gpm("resurrect")
	spec := b.describe("web").Spec
	b.same([]any{spec.KillSignal, spec.KillTimeout}, "[SIGINT 5s]")
}

func TestTheFilesOfAReleasedHomeOpen(t *testing.T) {
	b := newBox(t)
	for _, fixtures := range []string{"supervisor", "daemon"} {
		b.must(os.CopyFS(b.home, os.DirFS(filepath.Join(moduleRoot, fixtures, "testdata/home-8acd12c"))))
	}
	page, metrics := freePort(), freePort()
	b.editStored("web.json", ":26010", ":"+page)
	b.editStored("metrics.json", ":26011", ":"+metrics)
	b.has(b.gpm("hooks", "--webhook", "off"), "cat >>alerts")
	b.nap("new") // The saved apps stay dormant, as their files are not here.

	b.same(len(b.ls()), 12)
	b.same(len(b.describe("web").History), 3)
	b.has(b.gpm("why", "till"), "Error: no such card", "process.pay")
	b.same(report[ipc.Web](b, "web"), ipc.Web{
		Address: "127.0.0.1:" + page, URL: "http://127.0.0.1:" + page + "/?token=XMKJAU3V3HGPBKEK5GCLFPYK2G",
		ReadOnly: true, Hosts: []string{"ops.example.com"},
	})
	b.has(b.get(metrics, "/metrics"), `app="till"`)
	b.lacks(b.stored("gpm.log"), "cannot read", "corrupt")
}
