//go:build linux

package main

import (
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Each script prints the same under gpm as in a worker of Node's own cluster.
func TestAWorkerSeesWhatNodesClusterShows(t *testing.T) {
	scripts := map[string]string{
		"family": `console.log(typeof process.send, process.connected,
				typeof process.disconnect, typeof process.channel.unref);
			process.send({}, (error) => { console.log(error); process.disconnect(); console.log(process.connected) })`,
		"worker": `const { worker } = cluster;
			console.log(cluster.isWorker, cluster.isPrimary, worker.id,
				worker.isConnected(), worker.isDead(), worker.process === process);
			net.createServer().on('close', () => console.log('closed')).listen(port, () => worker.disconnect());
			worker.on('disconnect', () => console.log(worker.exitedAfterDisconnect))`,
		"udp": `const s = require('dgram').createSocket('udp4');
			s.on('message', (m) => { console.log(String(m), s.address()); s.close(() => process.disconnect()) });
			s.bind(port, '127.0.0.1', () =>
				require('dgram').createSocket('udp4').bind(0).unref().send('datagram', port, '127.0.0.1'))`,
	}
	withEachNode(t, func(b *box) {
		for name, code := range scripts {
			b.write(name+".js",
				`const net = require('net'), cluster = require('cluster'), port = Number(process.argv[2]);
				if (cluster.isPrimary) cluster.fork(); else {`+code+"}")
			port := freePort()
			direct := finish(b.command("/usr/bin/env", "node", name+".js", port))
			b.same(direct.code == 0 && direct.out != "", true)
			b.gpm("start", name+".js", "-i", "1", "--no-autorestart", "--no-wait", "--", port)
			b.until(name+" has exited", func() bool { return b.ls(name)[0].LastExit != nil })
			b.same(b.logs(name, "--raw"), direct.out)
		}
	})
}

func TestInstancesShareAUDPPortAcrossAReload(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := freePort()
		b.write("web.js", `const s = require('dgram').createSocket('udp4');
			s.on('message', (m, from) => s.send(String(process.pid), from.port, from.address))
				.bind(process.argv[2], '127.0.0.1')`)
		b.startWeb("-i", "2", "--", port)
		b.has(b.gpm("reload", "web"), "udp:127.0.0.1:"+port)
		b.online("web", 2)
		conn, err := net.Dial("udp", "127.0.0.1:"+port)
		b.must(err)
		defer conn.Close()
		b.must(conn.SetDeadline(time.Now().Add(patience)))
		_, err = conn.Write([]byte("ping"))
		b.must(err)
		answer := make([]byte, 20)
		n, err := conn.Read(answer)
		b.must(err)
		b.same(slices.Contains(strings.Fields(b.gpm("pid")), string(answer[:n])), true)
	})
}

func TestNodeFindsItsPortFree(t *testing.T) {
	for name, test := range map[string]string{
		"by connecting": `require('net').connect(port, 'localhost')
			.on('connect', () => process.exit(1)).on('error', () => require('./plain.js'))`,
		"by listening": `const s = require('net').createServer().unref().listen(port, () =>
			s.close(() => require('./plain.js')))`,
	} {
		t.Run(name, func(t *testing.T) {
			withEachNode(t, func(b *box) {
				port := freePort()
				b.write("web.js", "const port = Number(process.argv[2]);"+test)
				b.startWeb("-i", "2", "--", port)
				b.lossless(b.load(port, "gpm reload web && gpm scale web 3", "-pause", "20ms"), 0)
				b.gpm("restart", "web")
				b.has(b.get(port, "/"), "v1")
			})
		})
	}
}

func TestASocketFileIsAsInPlainNodeAndOutlastsItsRemoval(t *testing.T) {
	const removes = `const fs = require('fs'); fs.rmSync('web.sock', { force: true });`
	mode := func(b *box) string {
		info, err := os.Stat(b.dir + "/web.sock")
		b.must(err)
		return strconv.FormatInt(int64(info.Mode().Perm()), 8)
	}
	withEachNode(t, func(b *box) {
		const server = `require('http').createServer((q, s) => s.end('ok')).listen('web.sock');`
		b.write("web.js",
			removes+"process.umask(0o007);"+server+"console.log('mode', fs.statSync('web.sock').mode.toString(8))")
		b.startWeb("-i", "2")
		b.has(b.logs(), "mode 140770")

		b.write("web.js", removes+"console.log('kept', fs.existsSync('web.sock')); throw new Error('bad release')")
		b.has(b.refused("reload", "web"), "kept true")
		b.write("web.js", `require('child_process').execSync('rm web.sock'); throw new Error('bad release')`)
		b.refused("reload", "web")
		b.until("the file is back", func() bool { _, err := os.Stat(b.dir + "/web.sock"); return err == nil })
		b.same([]string{b.getUnix("web.sock"), mode(b)}, "[ok 770]")

		b.write("web.js", server+"require('fs').chmodSync('web.sock', 0o606)")
		b.gpm("reload", "web")
		b.same([]string{b.getUnix("web.sock"), mode(b)}, "[ok 606]")
	})
}

func TestOnlyASocketInAFolderOfItsOwnMakingIsPrivate(t *testing.T) {
	b := nodeBox(t)
	b.env = append(b.env, "TMPDIR="+b.root)
	b.must(os.Mkdir(b.root+"/app2v1x", 0o700))
	b.write("web.js", `const fs = require('fs'), tmp = require('os').tmpdir();
		require('net').createServer().listen(fs.mkdtempSync(tmp + '/pipe-') + '/ipc.sock');
		require('http').createServer((q, s) => s.end('ok')).listen(tmp + '/app2v1x/web.sock')`)
	b.startWeb("-i", "2")
	b.gpm("reload", "web")
	b.same(b.online("web", 2)[0].Addresses, []string{"unix:" + b.root + "/app2v1x/web.sock"})
}

func TestEachInstanceKeepsItsInspectorAcrossAReload(t *testing.T) {
	withEachNode(t, func(b *box) {
		debugger := freePort()
		for number(freePort()) != number(debugger)+1 { // The second instance takes the next port.
			debugger = freePort()
		}
		port := b.serve("node", "-i", "2", "--node-args", "--inspect="+debugger)
		b.gpm("reload", "web")
		for i, instance := range b.online("web", 2) {
			b.same(instance.Addresses, []string{"127.0.0.1:" + port})
			b.until("its debugger answers", func() bool { return !refuses(strconv.Itoa(number(debugger) + i)) })
		}
	})
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func TestNodeUnderItsOwnRestrictions(t *testing.T) {
	for _, how := range []string{
		"permission", "permission behind npm", "frozen", "options replaced", "options replaced unseen",
	} {
		t.Run(how, func(t *testing.T) {
			need(t, "npm")
			withEachNode(t, func(b *box) {
				permission := "--experimental-permission"
				for _, flags := range []string{"--permission", "--permission --allow-net"} {
					if finish(b.command("/bin/sh", "-c", "node "+flags+" -e 0")).code == 0 {
						permission = flags
					}
				}
				permission += " --allow-fs-read=" + b.dir
				port, script, says := freePort(), "", "permission model"
				load := []string{"-pause", "20ms"}
				switch how {
				case "permission behind npm":
					script, says = "node "+permission+" plain.js "+port, "bind handoff"
				case "options replaced":
					script, says = "NODE_OPTIONS=--no-warnings node plain.js "+port, "preload"
					load = append(load, "-keepalive")
				case "options replaced unseen":
					b.write("run.sh", "NODE_OPTIONS= exec node plain.js "+port)
					script, says = "sh run.sh", "bind handoff"
				case "frozen":
					permission, says = "--frozen-intrinsics", "preload"
				}
				args := []string{"plain.js", "--node-args", permission, "--", port}
				if script != "" {
					b.write("package.json", `{"scripts": {"start": "`+script+`"}}`)
					args = []string{"npm", "--", "start"}
				}
				b.gpm(append([]string{"start", "-n", "web", "-i", "2", "--port", port, "--min-uptime", "100ms"},
					args...)...)
				b.has(b.gpm("describe", "web"), says)
				b.lossless(b.load(port, "gpm reload web", load...), 0)
			})
		})
	}
}

func TestAnAppMayReplaceSetImmediate(t *testing.T) {
	b, port := nodeBox(t), freePort()
	b.write("app.js", "global.setImmediate = (f, ...args) => process.nextTick(f, ...args);\n"+b.read("plain.js"))
	b.gpm("start", "app.js", "-i", "1", "--", port)
	b.has(b.get(port, "/"), "v1")
}

func TestANodeWithCapabilitiesGetsThePreload(t *testing.T) {
	b, setcap := nodeBox(t), need(t, "setcap")
	b.asOrdinaryUser()
	user := b.user
	b.user = nil
	copied := finish(b.command("/bin/sh", "-c", `cp "$(command -v node)" node && `+setcap+` cap_net_raw=+ep node`))
	b.user = user
	if copied.code != 0 {
		t.Skip("it needs root, to give node a capability: ", copied)
	}
	port := b.serve("node", "-i", "2", "--interpreter", "./node")
	b.lossless(b.load(port, "gpm reload web", "-keepalive"), 0)
}
