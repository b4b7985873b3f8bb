//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc"
)

// successor is gpm with another version.
var successor = sync.OnceValue(func() string {
	build := exec.Command("go", "build", "-o", bin+"/gpm-next", "-ldflags", "-w -X gpm/daemon.Version=next", ".")
	if output, err := build.CombinedOutput(); err != nil {
		panic(string(output))
	}
	return bin + "/gpm-next"
})

const killDaemon = `old=$(gpm ping | cut -d' ' -f7); kill -9 ${old%,}; until gpm ping | grep -qv " $old"; do :; done`

func TestKillsAndUpdatesUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	for _, language := range []string{"node", "go"} {
		t.Run(language, func(t *testing.T) {
			b := newBox(t)
			port := b.serve(language, "-i", "4")
			before, first := b.pids(), report[ipc.Info](b, "ping")
			b.write("storm.sh",
				fmt.Sprintf("set -e; for i in $(seq 20); do %s; done; for gpm in %[2]s gpm %[2]s gpm %[2]s; "+
					"do $gpm update; done",
					killDaemon, successor()))
			b.lossless(b.load(port, "sh storm.sh"), 0)
			b.same(b.pids(), before)
			last := report[ipc.Info](b, "ping")
			b.same([]any{last.Version, last.KeeperPID}, []any{"next", first.KeeperPID})
			keeper, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", last.KeeperPID))
			b.same(keeper, successor())
			b.has(b.gpm("ls"), "this is version dev, and the daemon is version next", "gpm update")
			b.lossless(b.load(port, "gpm reload web"), 0) // The new keeper is the parent, and holds the ports.
		})
	}
}

func TestAnUpdateLosesNoLogLineAndNoCall(t *testing.T) {
	b := newBox(t)
	need(t, "python3")
	b.write("busy.py", `import os, socket, sys
`+bindsAndLogs+`print('end')
sys.exit(7)
`)
	b.gpm("start", "busy.py", "-i", "1", "--no-autorestart", "--min-uptime", "1ms", "--", freePort())
	b.logged("line 3")
	for range 5 {
		b.gpm("update")
	}
	b.write("enough", "")
	b.same(b.settles("busy", ipc.Stopped)[0].LastExit.Code, 7)
	lines := strings.Split(strings.TrimSpace(b.gpm("logs", "--raw", "--nostream", "-n", "-1")), "\n")
	for i, line := range lines[:len(lines)-1] {
		if line != "line "+strconv.Itoa(i+1) {
			t.Fatalf("line %d is %q", i+1, line)
		}
	}
}

func TestTheOldBinaryCarriesOnIfTheNewFails(t *testing.T) {
	b := nodeBox(t)
	port := b.serve("node", "-i", "2")
	before := b.pids()
	for script, reason := range map[string]string{
		"exit 3": "cannot take over",
		`[ "$1" = __daemon ] && exit 1; exec gpm "$@"`: "did not take over as the daemon",
	} {
		b.must(os.WriteFile(b.dir+"/broken", []byte("#!/bin/sh\nPATH="+bin+"\n"+script), 0o755))
		seen := b.load(port, "gpm update broken")
		b.lossless(seen, 1)
		b.has(seen.output, reason, "version dev carries on")
	}
	b.same(b.pids(), before)
	b.gpm("update")
}

func TestAnUpdateWaitsForAReload(t *testing.T) {
	b := newBox(t)
	b.nap("web")
	reload := b.background("reload", "web", "--build", "touch building; until [ -e go ]; do sleep 0.05; done")
	b.until("it builds", func() bool { return ecosystem.IsFile(b.dir + "/building") })
	update := b.stream("update")
	update.await("waiting for its command")
	b.write("go", "")
	b.same(reload().code, 0)
	update.await("updated")
}

// bindsAndLogs is a Python loop that binds a port and logs a numbered line, until the file "enough" exists.
const bindsAndLogs = `n = 0
while not os.path.exists('enough'):
    n += 1
    with socket.socket() as s:
        s.bind(('127.0.0.1', int(sys.argv[1])))
    sys.stdout.write('line ')
    print(n)
`
