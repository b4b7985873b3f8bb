//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"testing"

	_ "github.com/coreos/go-systemd/v22/activation" // for testdata/activated, which go mod tidy does not see

	"gpm/ipc"
)

func (b *box) getUnix(socket string) string {
	b.Helper()
	body, err := fetch(&http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", b.dir+"/"+socket)
		},
	}}, "http://app/")
	b.must(err)
	return body
}

func TestActivationWithGoSystemd(t *testing.T) {
	b := newBox(t)
	port := freePort()
	b.gpm("start", bin+"/activated", "-i", "2", "--wait-ready", "--min-uptime", "0", "--listen", "web=127.0.0.1:"+port,
		"--listen", "admin=unix:app.sock")
	b.has(b.get(port, "/"), "web")
	b.has(b.getUnix("app.sock"), "admin")
	b.has(procFile(b.pids()[0], "status"),
		fmt.Sprintf("Seccomp_filters:\t%s", field(procFile(os.Getpid(), "status"), "Seccomp_filters:")))
	b.has(b.gpm("describe"), "activation")
	b.lossless(b.load(port, times(2, "gpm reload activated")), 0)

	b.write("hold", "")
	b.has(b.refused("reload", "--listen-timeout", "500ms"), "READY=1", "2 instances online")
	b.gpm("stop", "all")
	b.same(refuses(port), true)
	_, err := os.Stat(b.dir + "/app.sock")
	b.same(os.IsNotExist(err), true)
}

func TestActivationWithGunicorn(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{{"-i", "2"}, {"-i", "2", "--wait-ready"}, {"--health-check", "/"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			need(t, "gunicorn")
			b := newBox(t)
			port := freePort()
			b.write("app.py",
				"def app(env, respond):\n    respond('200 OK', [('Content-Length', '2')])\n    return [b'ok']\n")
			b.gpm(append([]string{
				"start", "gunicorn app:app", "--min-uptime", "200ms", "--kill-signal", "TERM",
				"--listen", "127.0.0.1:" + port,
			}, flags...)...)
			b.same(b.get(port, "/"), "ok")
			b.lossless(b.load(port, times(2, "gpm reload gunicorn")), 0)
		})
	}
}

func TestActivatedNodeDrainsKeepAlive(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := freePort()
		b.write("fd.js", "require('http').createServer((q, s) => s.end('ok')).listen({fd: 3})")
		b.gpm("start", "fd.js", "-i", "2", "--min-uptime", "100ms", "--listen", port)
		b.lossless(b.load(port, "gpm reload fd && gpm reload fd", "-keepalive"), 0)
		b.online("fd", 2)
		b.lacks(b.logs(), "still open")
	})
}

func TestProgramThatIgnoresItsSocketsIsNeverReady(t *testing.T) {
	b := newBox(t)
	b.has(b.refused("start",
		"sleep 1000", "--listen", freePort(), "--listen-timeout", "300ms", "--min-uptime", "0",
		"--no-autorestart"), "accepts no connection")
	b.settles("sleep", ipc.Stopped)
}

func TestBadAddressesAreRefused(t *testing.T) {
	b := newBox(t)
	for _, c := range [][]string{
		{"--listen", "example.com:80", "is not an address"},
		{"--listen", "70000", "is not an address"},
		{"--listen", "3000,3000", "twice"},
		{"--proxy", "unix:", "is not an address"},
		{"--health-check", "tcp://localhost", "always pass"},
		{"--health-check", "healthz", "begins with a slash"},
		{"--balance", "random", "neither adaptive nor sticky"},
	} {
		b.has(b.refused("start", "sleep 1000", c[0], c[1]), c[2])
	}
	b.same(len(b.ls()), 0)

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	b.must(err)
	defer taken.Close()
	for _, key := range []string{"listen", "proxy"} {
		b.has(b.refused("start", "sleep 1000", "--name", key, "--"+key, taken.Addr().String()),
			"address already in use", "choose another")
		b.settles(key, ipc.Waiting)
	}
}
