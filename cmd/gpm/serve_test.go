//go:build linux

package main

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"gpm/ipc"
)

// publish writes a page with the release's name, and points the link `current` at that release.
func (b *box) publish(name string) {
	b.write("releases/"+name+"/dist/index.html", name)
	b.must(os.Symlink("releases/"+name, b.dir+"/next"))
	b.must(os.Rename(b.dir+"/next", b.dir+"/current"))
}

func (b *box) crashSite() {
	pid := b.pids("site")[0]
	b.must(syscall.Kill(pid, syscall.SIGKILL))
	b.until("another serves", func() bool {
		now := b.ls("site")[0]
		return now.Status == ipc.Online && now.PID != pid
	})
}

func TestServeFollowsItsLinkOnlyAtAReload(t *testing.T) {
	b, port := newBox(t), freePort()
	b.publish("one")
	b.gpm("serve", "current/dist", port, "--spa", "-n", "site")
	app := b.describe("site")
	b.same([]any{app.Mode, app.Spec.Proxy, b.get(port, "/a/route")}, []any{"cluster", port, "one"})
	b.publish("two")
	b.crashSite()
	b.same(b.get(port, "/"), "one")
	b.gpm("reload", "site", "--keep-release")
	b.same(b.get(port, "/"), "one")
	b.lossless(b.load(port, times(3, "gpm reload site"), "-keepalive", "-method", "GET"), 0)
	b.same(b.get(port, "/"), "two")
	b.gpm("rollback", "site", "1")
	b.same(b.get(port, "/"), "one")
	b.gpm("serve", "current/dist", port, "-n", "site", "--redeploy")
	b.same([]string{b.get(port, "/"), b.get(port, "/a/route")}, "[two 404 Not Found]")
}

func TestServeOutlivesItsBinary(t *testing.T) {
	b, port := newBox(t), freePort()
	binary, err := os.ReadFile(bin + "/gpm")
	b.must(err)
	first, second := b.root+"/first", b.root+"/second"
	run := func(program string, args ...string) {
		b.must(os.WriteFile(program, binary, 0o755))
		var o outcome
		b.until("no other test's fork holds it open", func() bool {
			o = finish(b.command(program, args...))
			return o.code != -1
		})
		b.must(os.Remove(program))
		if o.code != 0 {
			b.Fatal(o)
		}
	}
	b.publish("one")
	run(first, "serve", "current/dist", port, "-n", "site")
	b.publish("two")
	run(second, "update")
	b.crashSite()
	b.same(b.get(port, "/"), "one")
	b.gpm("kill")
	b.gpm("resurrect")
	b.online("site", 1)
	b.same(b.get(port, "/"), "one")
}

func TestServeKeepsItsPasswordToItself(t *testing.T) {
	b, port := newBox(t), freePort()
	b.write("node/index.html", "private")
	said := b.gpm("serve", "node", "--port", port, "--basic-auth-username", "ann", "--basic-auth-password", "hunter2")
	b.same(b.get(port, "/"), "401 Unauthorized")
	page, err := fetch(oneShot, "http://ann:hunter2@127.0.0.1:"+port)
	b.same([]any{page, err}, []any{"private", nil})
	for _, pid := range b.processes() {
		said += procFile(pid, "cmdline")
	}
	name := "static-page-server-" + port
	b.lacks(said+b.gpm("describe", name)+b.gpm("describe", "--json")+b.gpm("history", name)+b.logs(), "hunter2")
	b.has(b.refused("serve", ".", port), name+" serves "+b.dir+"/node", "--name")
}

func TestServeRefusesBadInput(t *testing.T) {
	b := newBox(t)
	b.has(b.refused("serve", "nowhere", freePort()), "no folder "+b.dir+"/nowhere", "create it")
	b.has(b.refused("serve", ".", "http"), "not a port", "1 to 65535")
	b.has(b.refused("serve", ".", "70000"), "not a port")
	b.has(b.refused("serve", ".", freePort(), "--port", freePort()), "given twice")
	b.has(b.refused("serve", ".", freePort(), "--basic-auth-username", "ann"), "no password", "--basic-auth-password")
	b.has(b.refused("serve", ".", freePort(), "--basic-auth-password", "x", "--attach"), "ps would show")
	for env, cause := range map[string]string{
		`PM2_SERVE_PATH: "nowhere"`: "no folder", `PM2_SERVE_PORT: "http"`: "not an address",
		`PM2_SERVE_BASIC_AUTH: true`: "no user name",
	} {
		b.write("apps.json", `{script: "serve", env: {`+env+`}}`)
		b.has(b.refused("check", "apps.json"), "apps.json, line 1", cause)
	}
}

func TestServeBuildsItsFolder(t *testing.T) {
	b, port := newBox(t), freePort()
	b.gpm("serve", "dist", port, "--build", "rm -rf dist && mkdir dist && echo built >dist/index.html")
	b.same(b.get(port, "/"), "built")
}

func TestTheScriptServeIsTheFileServerOnlyWithItsVariables(t *testing.T) {
	b, port := newBox(t), freePort()
	b.publish("one")
	b.write("serve", "#!/bin/sh\necho a real program; exec sleep 999")
	b.write("apps.json", fmt.Sprintf(`[{name: "real", script: "serve", min_uptime: 1},
		{name: "site", script: "serve", env: {PM2_SERVE_PATH: "current/dist", PM2_SERVE_PORT: %s}}]`, port))
	b.gpm("start", "apps.json")
	b.logged("a real program")
	b.same([]any{b.get(port, "/"), b.describe("site").Mode}, "[one cluster]")
	b.publish("two")
	b.gpm("reload", "site")
	b.same(b.get(port, "/"), "two")
}

func TestImportCarriesServeOver(t *testing.T) {
	b, port := newBox(t), freePort()
	b.publish("one")
	b.writeDump(object{
		"name": "site", "pm_exec_path": "/usr/lib/node_modules/pm2/lib/API/Serve.js", "exec_interpreter": "node",
		"pm_cwd": b.dir + "/current/dist", "env": object{
			"PM2_SERVE_PATH": b.dir + "/current/dist", "PM2_SERVE_PORT": port, "PM2_SERVE_SPA": true,
			"PM2_SERVE_FTP": false, "PM2_SERVE_BASIC_AUTH": "true",
			"PM2_SERVE_BASIC_AUTH_USERNAME": "ann", "PM2_SERVE_BASIC_AUTH_PASSWORD": "hunter2",
		},
	})
	b.lacks(b.gpm("import", "pm2", "dump.pm2")+b.read("ecosystem.toml"), "hunter2", "left out, as")
	b.gpm("start", "ecosystem.toml")
	page, err := fetch(oneShot, "http://ann:hunter2@127.0.0.1:"+port+"/a/route")
	b.same([]any{page, err, b.get(port, "/")}, []any{"one", nil, "401 Unauthorized"})
}

func TestServeRunsInTheForeground(t *testing.T) {
	b, port := newBox(t), freePort()
	b.publish("one")
	running := b.stream("serve", "current/dist", port, "--no-daemon")
	running.await("serving ")
	b.same(b.get(port, "/"), "one")
	b.must(running.Process.Signal(syscall.SIGTERM))
	b.must(running.Wait())
}
