//go:build linux

package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

func TestStalledNodeInstanceLosesItsQueueToASibling(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := b.serve("node", "-i", "2")
		pids := b.pids()
		b.must(syscall.Kill(pids[0], syscall.SIGSTOP))
		for range 30 {
			b.same(b.get(port, "/"), fmt.Sprint("v1 ", pids[1]))
		}
		b.must(syscall.Kill(pids[0], syscall.SIGCONT))
		b.until("it serves again", func() bool { return b.get(port, "/") == fmt.Sprint("v1 ", pids[0]) })
	})
}

func TestKeepAliveConnectionsEvenOutAfterAScaleUp(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := b.serve("node", "-i", "1")
		var clients []*http.Client
		for range 8 {
			clients = append(clients, &http.Client{Timeout: patience, Transport: new(http.Transport)})
			defer clients[len(clients)-1].CloseIdleConnections()
		}
		spreadOver := func(instances int) func() bool {
			return func() bool {
				shares := map[string]int{}
				for _, client := range clients {
					answer, err := fetch(client, "http://127.0.0.1:"+port)
					b.must(err)
					shares[answer]++
				}
				for _, share := range shares {
					if share != 8/instances {
						return false
					}
				}
				open := 0
				for _, instance := range b.describe("web").Instances {
					open += instance.Connections.Open
				}
				return open == 8
			}
		}
		b.until("one instance has all", spreadOver(1))
		b.gpm("scale", "web", "4")
		b.until("each has two", spreadOver(4))
	})
}

func TestDescribeCountsQueuedConnections(t *testing.T) {
	b := newBox(t)
	port := b.serve("go", "-i", "1")
	pid := b.pids()[0]
	b.must(syscall.Kill(pid, syscall.SIGSTOP))
	b.until("it has stopped", func() bool { return field(procFile(pid, "status"), "State:")[0] == 'T' })
	for range 3 {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		b.must(err)
		defer conn.Close()
	}
	b.until("three wait", func() bool { return strings.Contains(b.gpm("describe"), "0 open, 3 queued") })
	b.must(syscall.Kill(pid, syscall.SIGCONT))
	b.until("three are open", func() bool {
		return *b.describe("web").Instances[0].Connections == ipc.Connections{Open: 3}
	})
}

func TestStickyKeepsSocketIOSessions(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"port", "proxy"} {
		t.Run(key, func(t *testing.T) {
			modules, _ := filepath.Abs("../../scripts/node/node_modules")
			_, err := os.Stat(modules + "/socket.io-client")
			without(t, err)
			b := nodeBox(t)
			port := freePort()
			b.env = append(b.env, "NODE_PATH="+modules, "PORT="+port)
			b.gpm("start", "sockets.js", "-i", "4", "--balance", "sticky", "--"+key, port)
			b.listening(1)
			o := finish(b.command(need(t, "node"), "sockets.js", "client"))
			pids := strings.Fields(o.out)
			slices.Sort(pids)
			if o.code != 0 || len(pids) != 12 || len(slices.Compact(pids)) < 2 {
				t.Error(o)
			}
		})
	}
}

func TestStickyWarnsOfASingleClientAddress(t *testing.T) {
	b := nodeBox(t)
	port := b.serve("node", "-i", "2", "--balance", "sticky")
	b.lacks(b.gpm("describe"), "all clients")
	for range 20 {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		b.must(err)
		t.Cleanup(func() { conn.Close() })
	}
	b.has(b.gpm("describe"), "all clients come from 127.0.0.1", "--proxy")
	b.logged("all clients come from 127.0.0.1")
}

// isolated runs a shell script in network and mount namespaces of its own.
func (b *box) isolated(script string, programs ...string) string {
	b.Helper()
	b.env = append(b.env, "PATH="+bin+":"+os.Getenv("PATH")+":/usr/sbin")
	for _, program := range append(programs, "ip") {
		need(b.T, program)
	}
	unshare := []string{need(b.T, "unshare"), "--net", "--mount"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "--map-root-user")
	}
	without(b.T, exec.Command(unshare[0], append(unshare[1:], "true")...).Run())
	o := finish(b.command(unshare[0], append(unshare[1:], "sh", "-ec", "ip link set lo up\n"+script)...))
	if o.code != 0 {
		b.Fatal(o)
	}
	return o.out
}

func TestStickyIsStableAcrossReloadsForBothFamilies(t *testing.T) {
	b := nodeBox(t)
	b.write("index.js", "require('http').createServer((q, s) => s.end(process.env.GPM_INSTANCE)).listen(3000)")
	rounds := strings.Fields(b.isolated(`
		for i in 1 2 3 4 5 6 7 8; do ip addr add fd00::$i/128 dev lo nodad; done
		ask() {
			for i in 1 2 3 4 5 6 7 8; do curl -sS --noproxy '*' --interface 127.0.0.$i 127.0.0.1:3000; done; echo
			for i in 1 2 3 4 5 6 7 8; do curl -sS --noproxy '*' --interface fd00::$i '[::1]:3000'; done; echo
		}
		gpm -s start index.js -i 4 --balance sticky --min-uptime 0 --health-check /
		ask; gpm -s reload index; ask`, "curl"))
	b.same(rounds[:2], rounds[2:])
	for _, round := range rounds {
		b.same(len(round) == 8 && strings.Count(round, round[:1]) < 6, true)
	}
}

func TestReloadWaitsForDelayedHandshakes(t *testing.T) {
	t.Parallel()
	for language, script := range map[string]string{"node": "plain.js", "go": bin + "/goplain"} {
		t.Run(language, func(t *testing.T) {
			b := newBox(t)
			// For 150 ms after its SYN, nothing more of a client's arrives,
			// so it has chosen a socket and is in no queue.
			b.write("delay.nft", `table inet delay {
				set fresh { type inet_service; flags dynamic, timeout; timeout 150ms; }
				chain input {
					type filter hook input priority 0;
					tcp dport 3000 tcp flags & syn != 0 add @fresh { tcp sport } accept
					tcp dport 3000 tcp sport @fresh drop
				}
			}`+"\n")
			b.has(b.isolated(`
				gpm -s start `+script+` --name web -i 4 --min-uptime 200ms --health-check / -- 3000
				nft -f delay.nft
				loadcheck -addr 127.0.0.1:3000 -c 64 -timeout 60s -during 'gpm reload web && gpm reload web'`,
				"nft", language), `"failed":0,`, `"command_exit":0`)
		})
	}
}
