//go:build linux

package main

import (
	"fmt"
	"io"
	"testing"
)

func TestDrainOverridesAKeepAliveHeader(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := freePort()
		b.write("web.js",
			`require('http').createServer((q, s) =>
				s.writeHead(200, { Connection: 'keep-alive' }).end('ok')).listen(process.argv[2])`)
		b.startWeb("-i", "2", "--drain-timeout", "1h", "--", port)
		b.lossless(b.load(port, "gpm reload web && while gpm ls | grep -q draining; do sleep 0.05; done", "-keepalive"),
			0)
	})
}

func TestAnIdleConnectionOutlastsReloadsAndTheDaemon(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := freePort()
		b.write("web.js",
			`require('http').createServer({ keepAliveTimeout: 3600e3 },
				(q, s) => s.end(String(process.pid))).listen(process.argv[2])`)
		b.startWeb("-i", "1", "--drain-timeout", "5s", "--", port)
		idle, last := b.hold(port), b.hold(port)
		for range 2 {
			b.gpm("reload", "web")
			pid := b.online("web", 1)[0].PID
			b.killDaemon()
			body, closes := b.ask(idle)
			b.same([]any{body, closes}, []any{pid, false})
		}
		b.gpm("stop", "web")
		_, err := last.reader.ReadByte()
		b.same(err, io.EOF)
	})
}

// Node's client repeats no stream that a GOAWAY has refused.
const http2Client = `const fs = require('fs');
async function loop() {
  for (let session; !fs.existsSync('over');) await new Promise((done) => {
    if (!session || session.closed || session.destroyed)
	session = require('http2').connect(process.argv[2]).on('error', () => {});
    let outcome = 'closed';
    session.request().on('response', () => (outcome = 'ok')).on('error', (e) => (outcome = e.message)).resume()
      .on('close', () => done(seen.has(outcome) || console.log(outcome), seen.add(outcome)));
  });
}
const seen = new Set();
Promise.all(Array.from({ length: 16 }, loop)).then(() => { console.log('end'); process.exit() });`

func TestHTTP2LosesNoStream(t *testing.T) {
	withEachNode(t, func(b *box) {
		port := freePort()
		b.write("web.js",
			`require('http2').createServer((q, s) => setTimeout(() => s.end('ok'), 3)).listen(process.argv[2])`)
		b.write("client.js", http2Client)
		b.startWeb("-i", "2", "--", port)
		client := b.streamOf(b.command("/usr/bin/env", "node", "client.js", fmt.Sprint("http://127.0.0.1:", port)))
		client.await("ok")
		for range 2 {
			b.gpm("reload", "web")
			b.online("web", 2)
		}
		b.write("over", "")
		client.await("end")
		b.same(client, "ok\nend\n")
	})
}
