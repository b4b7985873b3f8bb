//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Each script prints the same under gpm as when it is run directly, and then exits by itself.
func TestPreloadLeavesTheAppAsItIs(t *testing.T) {
	scripts := map[string]string{
		"argv.js":  `console.log(process.argv.slice(1), require.main === module, process.execArgv, global.extra)`,
		"argv.mjs": `console.log(import.meta.url.endsWith(process.argv[1]))`,
		"address.js": `const s = net.createServer().listen(port, () =>
			{ console.log(s.address(), s.listening); s.close(() => console.log('closed')) });
			console.log(s.address())`,
		"unref.js": `net.createServer().listen(port).unref(); console.log('done')`,
		"found.js": `const s = net.createServer().unref().listen(port, () => s.close(() => console.log('free')))`,
		"close.js": `net.createServer().listen(port).close(() =>
			net.createServer().listen(port, function () { console.log('again'); this.close() }))`,
		"zero.js": `const s = net.createServer().listen(0); console.log(s.address().port > 0); s.close()`,
		"twice.js": `const s = net.createServer().listen(port, () =>
			net.createServer().on('error', (e) => { console.log(e.code, e.syscall, e.port); s.close() }).listen(port))`,
		"alien.js": `net.createServer().on('error', (e) => console.log(e.message)).listen(port, '203.0.113.1')`,
		"dgram.js": `const s = require('dgram').createSocket('udp4').on('message', (m) =>
			{ console.log(String(m)); s.close() });
			s.bind(port, '127.0.0.1', () => s.send('datagram', port, '127.0.0.1'))`,
		"thread.js": `const { Worker, isMainThread } = require('worker_threads');
			if (isMainThread) new Worker(__filename, { argv: [port] });
			else net.createServer().listen(port, function ()
				{ console.log('thread', typeof process.send); this.close() })`,
		"fork.js": `if (process.argv[3]) process.on('message', (m) => { process.send(m + 1); process.disconnect() });
			else require('child_process').fork(__filename, [port, 'child']).on('message', console.log).send(41)`,
	}
	withEachNode(t, func(b *box) {
		b.write("extra.js", "global.extra = 'required'")
		b.env = append(b.env, "NODE_OPTIONS=--require ./extra.js")
		for name, code := range scripts {
			if filepath.Ext(name) == ".js" {
				code = "const net = require('net'), port = Number(process.argv[2]);\n" + code
			}
			b.write(name, code)
			port := freePort()
			direct := finish(b.command("/usr/bin/env", "node", name, port))
			b.same(direct.code == 0 && direct.out != "", true)
			for _, mode := range []string{"fork", "cluster"} {
				app := name + mode
				b.gpm("start", name, "--name", app, "--exec-mode", mode, "--no-autorestart", "--min-uptime", "1m",
					"--", port)
				b.same(b.settles(app, "stopped")[0].LastExit.Code, 0)
				b.same(b.logs(app, "--raw"), direct.out)
				b.gpm("delete", app)
			}
		}
	})
}

func TestAppWithItsOwnCluster(t *testing.T) {
	withEachNode(t, func(b *box) {
		b.write("app.js", `const cluster = require('cluster');
			if (cluster.isPrimary) { cluster.fork(); cluster.fork() }
			else require('http').createServer((q, s) => s.end('worker')).listen(process.argv[2], '127.0.0.1')`)
		port := freePort()
		b.gpm("start", "app.js", "--min-uptime", "1m", "--", port)
		b.same(b.get(port, "/"), "worker")
		b.same(len(b.processes()), 2+3)
		b.gpm("restart", "app", "-i", "2")
		b.same(b.get(port, "/"), "worker")
		b.same(len(b.processes()), 2+2)
	})
}

func TestNodeSharesAUnixSocket(t *testing.T) {
	withEachNode(t, func(b *box) {
		b.write("app.js", `require('fs').rmSync('app.sock', { force: true });
			require('http').createServer((q, s) => s.end(String(process.pid))).listen('app.sock')`)
		b.gpm("start", "app.js", "-i", "2", "--min-uptime", "100ms")
		b.listening(1)
		b.gpm("reload", "app")
		b.online("app", 2)
		dial := func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", b.dir+"/app.sock")
		}
		client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: dial}}
		body, err := fetch(client, "http://app/")
		b.must(err)
		b.same(slices.Contains(strings.Fields(b.gpm("pid")), body), true)
	})
}

func TestNodeBindsForItselfWhereGpmMayNot(t *testing.T) {
	b := nodeBox(t)
	setcap := need(t, "setcap")
	b.asOrdinaryUser()
	if b.user == nil || strings.TrimSpace(procFile(1, "../sys/net/ipv4/ip_unprivileged_port_start")) != "1024" {
		t.Skip("it needs root, to give node a capability, and ports that are privileged")
	}
	user := b.user
	b.user = nil
	copied := finish(b.command("/bin/sh", "-c",
		fmt.Sprintf(`cp "$(command -v node)" node && %s cap_net_bind_service=+ep node`, setcap)))
	b.user = user
	if copied.code != 0 {
		t.Skip(copied)
	}
	port := 1023
	for !refuses(fmt.Sprint(port)) {
		port--
	}
	b.gpm("start", "plain.js", "--interpreter", "./node", "--", fmt.Sprint(port))
	b.until("it answers", func() bool { return !refuses(fmt.Sprint(port)) })
	b.gpm("reload", "plain")
	b.until("it answers again", func() bool { return !refuses(fmt.Sprint(port)) })
}
