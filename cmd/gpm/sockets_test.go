//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpm/ipc"
)

func threadsOf(pid int) []os.DirEntry {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	return threads
}

// wakeUps counts how often the threads of a process have gone to sleep.
func wakeUps(pid int) (sum int) {
	for _, thread := range threadsOf(pid) {
		n, _ := strconv.Atoi(field(procFile(pid, "task/"+thread.Name()+"/status"), "\nvoluntary_ctxt_switches:"))
		sum += n
	}
	return sum
}

// becomesIdle waits until the daemon sleeps through ten looks in a row, which a daemon that polls never does.
func (b *box) becomesIdle() {
	b.Helper()
	daemon := report[ipc.Info](b, "ping").DaemonPID
	b.until("the daemon is idle", func() bool {
		before := wakeUps(daemon)
		for range 10 {
			time.Sleep(20 * time.Millisecond)
			if wakeUps(daemon) != before {
				return false
			}
		}
		return true
	})
}

func TestAnAppWithASocketTakesNoThread(t *testing.T) {
	const apps = 40
	b := newBox(t)
	b.withoutRace()
	b.env = append(b.env, "GOMAXPROCS=2")
	for i := range apps {
		address := "127.0.0.1:" + freePort()
		if i%2 == 0 {
			address = fmt.Sprintf("unix:%d.sock", i)
		}
		b.gpm("start", bin+"/activated", "--name", fmt.Sprint("app", i), "--listen", address, "--min-uptime", "0")
	}
	if threads := len(threadsOf(report[ipc.Info](b, "ping").DaemonPID)); threads >= apps*3/4 {
		t.Errorf("the daemon has %d threads for %d apps", threads, apps)
	}
}

const failsOnDemand = `if (require('fs').existsSync('broken')) process.exit(1);
require('http').createServer((q, s) => s.end('ok')).listen(process.argv[2]);`

func TestAnAppThatIsNotAtFullStrengthIsNotPolled(t *testing.T) {
	t.Parallel()
	weaken := map[string]func(*box){
		"stopped": func(b *box) { b.gpm("stop", "1") },
		"errored": func(b *box) {
			b.write("broken", "")
			b.must(syscall.Kill(b.ls("web")[1].PID, syscall.SIGKILL))
			b.settles("web", ipc.Online, ipc.Errored)
		},
		"canary": func(b *box) { b.gpm("reload", "web", "--canary", "50%") },
	}
	for _, name := range []string{"stopped tcp", "stopped unix", "errored tcp", "errored unix", "canary tcp"} {
		t.Run(name, func(t *testing.T) {
			b := nodeBox(t)
			b.withoutRace()
			how, network, _ := strings.Cut(name, " ")
			address := freePort()
			if network == "unix" {
				address = "web.sock"
			}
			b.write("web.js", failsOnDemand)
			b.gpm("start", "web.js", "-i", "2", "--max-restarts", "1", "--", address)
			weaken[how](b)
			b.becomesIdle()
		})
	}
}

// The limit on a socket's options is lowered once the newcomer has its socket, so only the move of the traffic fails.
func TestAReloadFailsIfItsTrafficCannotMove(t *testing.T) {
	b := nodeBox(t)
	b.write("web.js", `const fs = require('fs');
		require('http').createServer((q, s) => s.end(process.pid + '\n')).listen(3000, () => {
			if (fs.existsSync('starve')) fs.writeFileSync('/proc/sys/net/core/optmem_max', '1');
			process.send('ready');
		});`)
	if !strings.Contains(b.isolated("ls /proc/sys/net/core"), "optmem_max") {
		t.Skip("before Linux 6.8, a network namespace has no optmem_max of its own")
	}
	output := b.isolated(`
		ask() { curl -sS --noproxy '*' 127.0.0.1:3000; }
		gpm -s start web.js -i 1 --wait-ready --accept-check=false --min-uptime 0
		old=$(ask)
		touch starve
		gpm reload web 2>&1 || echo "exit $?"
		[ "$(ask)" = "$old" ] && echo the old instance serves
		rm starve
		echo 131072 >/proc/sys/net/core/optmem_max
		gpm -s reload web
		[ "$(ask)" != "$old" ] && echo a newcomer serves`, "curl")
	b.has(output, "exit 1", "cannot steer the connections of", "optmem_max", "the old instance serves", "a newcomer serves")
}

func TestAPortThatIsStoppingLetsNoClientIn(t *testing.T) {
	need(t, "python3")
	b := newBox(t)
	b.asOrdinaryUser()
	port := freePort()
	b.write("app.py", `import os, signal, socket, sys
def leave(*_):
    open('asked', 'w').close()
signal.signal(signal.SIGINT, leave)
s = socket.create_server(('127.0.0.1', int(sys.argv[1])))
while True: s.accept()[0].close()
`)
	b.gpm("start", "app.py", "-i", "1", "--port", port, "--kill-signal", "SIGINT", "--kill-timeout", "5m", "--", port)
	pid := b.pids("app")[0]
	stopped := b.background("stop", "app")
	b.until("the app is asked to exit", func() bool {
		_, err := os.Stat(filepath.Join(b.dir, "asked"))
		return err == nil
	})
	for _, ttl := range []int{64, 255} {
		dialer := net.Dialer{Timeout: 200 * time.Millisecond, Control: func(_, _ string, raw syscall.RawConn) error {
			return raw.Control(func(fd uintptr) {
				b.must(syscall.SetsockoptInt(int(fd), syscall.IPPROTO_IP, syscall.IP_TTL, ttl))
			})
		}}
		if conn, err := dialer.Dial("tcp", "127.0.0.1:"+port); !os.IsTimeout(err) {
			t.Errorf("a client with a TTL of %d was answered: %v, %v", ttl, conn, err)
		}
	}
	b.must(syscall.Kill(pid, syscall.SIGKILL))
	b.same(stopped().code, 0)
	b.same(refuses(port), true)
}
