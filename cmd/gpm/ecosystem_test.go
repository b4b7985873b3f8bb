//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gpm/ipc"
)

type probe struct {
	Argv []string
	Cwd  string
	Env  map[string]string
}

// probes waits for the line that each of an app's instances prints.
func (b *box) probes(app string, count int) (probes []probe) {
	b.Helper()
	b.until(app+" has reported", func() bool { return strings.Count(b.logs(app), "PROBE {") >= count })
	for line := range strings.Lines(b.logs(app)) {
		if _, text, found := strings.Cut(line, "PROBE "); found {
			var p probe
			b.must(json.Unmarshal([]byte(text), &p))
			probes = append(probes, p)
		}
	}
	return probes
}

func TestEcosystemCases(t *testing.T) {
	t.Parallel()
	cases, _ := filepath.Glob("../internal/ecosystem/testdata/*/expect.json")
	if len(cases) == 0 {
		t.Fatal("there is no case")
	}
	for _, path := range cases {
		folder := filepath.Dir(path)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			need(t, "npm")
			b := nodeBox(t)
			b.withoutRace()
			b.dir = filepath.Join(b.root, filepath.Base(folder))
			b.must(os.CopyFS(b.dir, os.DirFS(folder)))
			var expected struct {
				File  string
				Flags []string
				Apps  map[string]struct {
					probe
					Instances any
				}
			}
			b.must(json.Unmarshal([]byte(b.read("expect.json")), &expected))

			output := b.gpm(append([]string{"start", expected.File}, expected.Flags...)...)
			if !strings.Contains(folder, "unknown") {
				b.lacks(output, "unknown", "outside")
			}
			total := 0
			for name, want := range expected.Apps {
				count := len(b.ls(name))
				if want.Instances != "max" {
					b.same(count, want.Instances)
				} else if declared := *b.describe(name).Spec.Instances; declared != 0 {
					// The file has counted the CPUs itself.
					b.same(count, declared)
				}
				probes := b.probes(name, count)
				b.same(len(probes), count)
				for _, got := range probes {
					if !reflect.DeepEqual(got, want.probe) {
						t.Errorf("%s: got %q, want %q", name, got, want.probe)
					}
				}
				total += len(b.online(name, count))
			}
			b.same(len(b.ls()), total)
		})
	}
}

func (b *box) names() (names []string) {
	for _, instance := range b.ls() {
		names = append(names, instance.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (b *box) hasNoDaemon() {
	b.Helper()
	b.same(b.processes(), "[]")
}

func TestBadFileStartsNothing(t *testing.T) {
	b := newBox(t)
	b.write("process.yml",
		"apps:\n- {name: good, script: sleep 600}\n- name: bad\n  script: sleep 600\n  max_memory_restart: plenty\n")
	b.has(b.refused("start"), `process.yml, line 5: app "bad": max_memory_restart: "plenty" is not a size`)
	b.write("process.yml", "scripts: sleep 600")
	b.has(b.refused("start"), `did you mean "script"?`, "script: it is missing")
	b.hasNoDaemon()

	b.write("process.yml", "apps:\n- {name: good, script: sleep 600}\n- name: bad\n  script: ./gone.js\n")
	b.has(b.refused("start"), `process.yml, line 4: app "bad": script: there is no file`)
	b.same(b.names(), "[]")
}

func TestConfigFileIsNeverAnApp(t *testing.T) {
	b := nodeBox(t)
	b.write("fleet.js",
		"'use strict';\nmodule.exports = {\n  // two\n  apps: [{name: 'inner', script: 'sleep 600', "+
			"min_uptime: 10}],\n};\n")
	b.write("outer.json", `{script: "fleet.js"}`)
	b.write("sub/apps.yml", "script: sleep 600")
	for _, args := range [][]string{
		{"outer.json"}, {"--script", "fleet.js"}, {"apps.yml", "--cwd", "sub", "--script", "apps.yml"},
	} {
		b.has(b.refused(append([]string{"start"}, args...)...), "is a config file")
	}
	b.gpm("start", "fleet.js")
	b.gpm("start", "tail -f outer.json", "--min-uptime", "10")
	b.same(b.names(), "[inner tail]")
}

func TestOnlyAndItsDependencies(t *testing.T) {
	b := newBox(t)
	b.write("ecosystem.json", `[
		{name: "db", script: "sleep 600", min_uptime: 10},
		{name: "my web", script: "sleep 600", min_uptime: 10, depends_on: "db"},
		{name: "mail", script: "sleep 600", min_uptime: 10},
		{name: "bot", script: "sleep 600", min_uptime: 10},
	]`)
	b.has(b.refused("start", "--only", "mial"), `no app "mial"; did you mean "mail"?`)
	b.has(b.refused("stop", "all", "--only", "mail"), "name the apps")
	b.gpm("start", "--only", "my web")
	b.same(b.names(), "[db my web]")

	db, web := b.pids("db"), b.pids("my web")
	b.gpm("startOrReload", "ecosystem.json", "--only", "my web,mail")
	b.same(b.pids("db"), db)
	b.same(slices.Equal(b.pids("my web"), web), false)
	b.gpm("startOrRestart", "ecosystem.json", "--only", "mail bot")
	b.gpm("stop", "ecosystem.json", "--only", "bot")
	b.settles("bot", ipc.Stopped)
	b.gpm("delete", "ecosystem.json", "--only", "mail")
	b.same(b.names(), "[bot db my web]")
	b.online("db", 1)
}

func TestAppendEnvToName(t *testing.T) {
	b := newBox(t)
	b.write("pm2.json",
		`{name: "web", script: "sleep 600", min_uptime: 10, append_env_to_name: true, env_blue: {}, env_green: {}}`)
	b.gpm("start", "--env", "blue")
	b.gpm("start", "--env", "green", "--only", "web")
	b.same(b.names(), "[web-blue web-green]")
	b.gpm("delete", "pm2.json", "--env", "blue")
	b.same(b.names(), "[web-green]")
	b.has(b.try("check", "--env", "PORT=80").err, "env_NAME")
}

func TestFileOnStandardInput(t *testing.T) {
	b := newBox(t)
	const text = `{name: "piped", script: "sleep 600", min_uptime: 10}`
	b.same(b.piped(text, "start", "-").code, 0)
	b.online("piped", 1)
	b.same(b.piped(text, "delete", "-").code, 0)
	b.same(b.names(), "[]")
	b.has(b.piped("{\nname: }", "start", "-").err, "standard input, line 2")
}

func TestFileKeepsTheFolderThatItWasStartedFrom(t *testing.T) {
	b := nodeBox(t)
	b.write("run.sh", "exec sleep 600")
	b.write("word", "first")
	b.write("conf/ecosystem.config.js",
		`module.exports = {script: 'run.sh', min_uptime: 10, args: [require('fs').readFileSync('word', 'utf8')]};`)
	b.gpm("start", "conf/ecosystem.config.js")
	b.write("word", "second")

	started := b.dir
	b.dir = filepath.Join(started, "conf")
	b.gpm("reload")
	b.same(b.describe("run").Spec.Cwd, started)
	b.same(b.describe("run").Spec.Args, "[second]")
	b.gpm("delete", "ecosystem.config.js")
	b.same(b.names(), "[]")
}

func TestDirnameFollowsTheCurrentLink(t *testing.T) {
	b := nodeBox(t)
	for _, release := range []string{"one", "two"} {
		b.write(release+"/run.sh", "echo runs "+release+" with $1; exec sleep 600")
		b.write(release+"/ecosystem.config.js",
			`module.exports = {cwd: __dirname, script: __dirname + '/run.sh',
				args: [__dirname + '/data'], min_uptime: 10};`)
	}
	current := filepath.Join(b.dir, "current")
	b.must(os.Symlink("one", current))
	b.gpm("start", "current/ecosystem.config.js")
	b.logged("runs one")
	b.must(os.Remove(current))
	b.must(os.Symlink("two", current))
	b.gpm("reload", "run")
	b.logged("runs two with " + filepath.Join(b.describe("run").Release, "data"))
}

func TestJavaScriptFileWithEachNode(t *testing.T) {
	withEachNode(t, func(b *box) {
		const app = "{name: 'web', script: 'sleep 600'}"
		b.write("esm/package.json", `{"type": "module"}`)
		for name, text := range map[string]string{
			"talks.config.js": "console.log('hello'); setInterval(() => {}, 1000); " +
				"module.exports = {apps: [" + app + "]};",
			"exports.config.js":  "exports.apps = [" + app + "];",
			"promise.config.cjs": "module.exports = Promise.resolve([" + app + "]);",
			"call.config.mjs":    "export default async () => ({apps: [" + app + "]});",
			"await.config.mjs":   "export const apps = await Promise.resolve([" + app + "]);",
			"mixed.config.mjs":   "import 'node:fs'; module.exports = {apps: [" + app + "]};",
			"built.config.js":    "exports.__esModule = true; exports.default = {apps: [" + app + "]};",
			"argv.config.js": "module.exports = " +
				"process.argv[process.argv.indexOf('--env') + 1] === 'live' && " + app,
			"esm/old.config.js": "module.exports = {...require('./package.json'), ..." + app + ", cwd: __dirname};",
			"odd #1%.config.js": "\uFEFFmodule.exports = {\r\napps: " + app + "};\r\n",
		} {
			b.write(name, text)
			b.same(fmt.Sprint(name, report[[]ipc.Plan](b, "check", name, "--env", "live")), name+"[{web true [] []}]")
		}
		for text, want := range map[string]string{
			"\nmodule.exports = {apps: [}": "bad.config.js, line 2: SyntaxError",
			"\n\nmissing();": "bad.config.js, line 3: ReferenceError: missing is " +
				"not defined",
			"require('./absent')": "bad.config.js, line 1: Error: Cannot find " +
				"module './absent'",
			"const a = {}; a.a = a; module.exports = a": "circular",
			"process.exit(0)":                                "before the file had exported its apps",
			"module.exports = new Promise(() => {})":         "a promise that never settles",
			"console.log('no export')":                       "declares no app",
			"module.exports = {script: 'x', instances: NaN}": `bad.config.js: app 1: instances: "nan" is not a number`,
		} {
			b.write("bad.config.js", text)
			b.has(b.refused("check", "bad.config.js"), want)
		}
		b.write("bad.config.mjs", "\nexport default {apps: [}")
		b.has(b.refused("check", "bad.config.mjs"), "bad.config.mjs:2", "SyntaxError")

		b.env = append(b.env, "PATH="+bin)
		b.has(b.refused("check", "exports.config.js"), "no node on PATH")
		b.hasNoDaemon()
	})
}

func TestCheck(t *testing.T) {
	b := newBox(t)
	const file = "[[apps]]\nname = 'web'\nscript = 'sleep 600'\nmin_uptime = 10\nkill_timeout = '%s'\n[apps.env]\n" +
		"%s\n[apps.env_live]\nTIER = 'live-secret'\n"
	b.has(b.refused("check"), "name an ecosystem file")
	b.write("ecosystem.toml", fmt.Sprintf(file, "2s", "OLD = 'old-secret'"))
	b.same(b.gpm("check"), "web: would be added\n")
	b.has(b.gpm("check", "--env", "lvie"), "it has no env_lvie")
	b.write("lost.json", "{\nscript: './lost.js'}")
	b.has(b.refused("check", "lost.json"), `lost.json, line 2: app "lost": script: there is no file`)
	b.hasNoDaemon()

	b.gpm("start")
	pids := b.pids()
	b.has(b.gpm("check"), "would stay as they are")
	b.write("ecosystem.toml", fmt.Sprintf(file, "3s", "NEW = 'new-secret'"))
	changes := b.gpm("check", "ecosystem.toml", "--env", "live")
	b.has(changes, `web: kill_timeout: "2s" → "3s"`, "variables added: NEW, TIER", "variables removed: OLD")
	b.lacks(changes+b.gpm("check", "--json"), "secret")
	b.same(b.pids(), pids)
}

func TestWatchFlags(t *testing.T) {
	b := newBox(t)
	for _, name := range []string{"a.sh", "b.sh", "c.sh", "d.sh", "e.sh"} {
		b.write(name, "exec sleep 600")
	}
	b.write("src/x", "")
	b.write("lib/x", "")
	start := func(args ...string) { b.gpm(slices.Concat([]string{"start", "--no-autostart"}, args)...) }
	start("--watch", "a.sh", "--no-vizion", "--watch-delay", "2", "--watch-poll")
	start("b.sh", "--watch", "src", "lib/*.{js,css}", "--watch-poll", "1s", "--ignore-watch", "x y", "--ignore-watch=z",
		"--", "arg")
	start("c.sh", "d.sh", "--watch", "--watch-delay", "300ms")
	start("e.sh", "--watch", "false")
	for name, want := range map[string]string{
		"a": "[.] [] 2s 500ms []",
		"b": "[src lib/*.{js,css}] [x y z] 0s 1s [arg]",
		"c": "[.] [] 300ms 0s []",
		"d": "[.] [] 300ms 0s []",
		"e": "[] [] 0s 0s []",
	} {
		spec := b.describe(name).Spec
		b.same(fmt.Sprint(spec.Watch, spec.IgnoreWatch, spec.WatchDelay, spec.WatchPoll, spec.Args), want)
	}
}

func TestInstancesMeanClusterOnlyForNode(t *testing.T) {
	b := nodeBox(t)
	b.write("bot.js", "")
	b.write("bot.sh", "")
	b.write("ecosystem.yml", `
- &idle {name: one, script: bot.js, instances: 1, autostart: false}
- {<<: *idle, name: two, instances: 2}
- {<<: *idle, name: shell, script: bot.sh, instances: 2}
- {<<: *idle, name: forced, instances: 2, execute_command: true}
`)
	b.gpm("start")
	for name, want := range map[string]ipc.Mode{
		"one":    ipc.Fork,
		"two":    ipc.Cluster,
		"shell":  ipc.Fork,
		"forced": ipc.Fork,
	} {
		b.same(name+string(b.describe(name).Mode), name+string(want))
	}
}
