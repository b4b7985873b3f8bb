//go:build linux

package main

import (
	"os"
	"path/filepath"
	"testing"
)

const latin1 = "caf\xe9"

func TestAnArgumentOrAFolderThatIsNotUTF8IsRefused(t *testing.T) {
	b := newBox(t)
	b.has(b.refused("start", "sleep", "--", latin1), "argument 4", "not UTF-8", "convert")
	b.has(b.refused("start", "sleep 600", "--output="+latin1), "--output: argument 3", "not UTF-8")
	b.write(latin1+"/run.sh", "sleep 600")
	b.dir = filepath.Join(b.dir, latin1)
	b.has(b.refused("start", "run.sh"), "cwd is not UTF-8", "rename")
	b.same(len(b.ls()), 0)
}

func TestAJavaScriptFileGarblesNoValue(t *testing.T) {
	b := nodeBox(t)
	b.env = append(b.env, "WORD="+latin1)
	b.write("made.config.js", "module.exports = {script: 'sleep 600', env: {URL: 'db://' + process.env.WORD}};")
	b.has(b.refused("start", "made.config.js"), "WORD", "not UTF-8")
	b.write("value.config.js", "module.exports = {script: 'sleep 600',\nenv: {A: 'na\xefve'}};")
	b.has(b.refused("start", "value.config.js"), "line 2", "not UTF-8")
	b.write("copy.config.js", "// "+latin1+
		"\nmodule.exports = {name: 'copy', script: 'sleep 600', autostart: false, env: {...process.env}};")
	b.gpm("start", "copy.config.js")
	declared := b.describe("copy").Spec.Env
	_, hasCopy := declared["WORD"]
	b.same([]bool{hasCopy, declared["HOME"] != ""}, "[false true]")
}

func TestAVariableKeepsItsBytesThroughASaveAndAResurrect(t *testing.T) {
	b := newBox(t)
	b.write("latin.env", "FILED="+latin1)
	b.env = append(b.env, "WORD="+latin1)
	b.has(b.gpm("start", "sleep 600", "-n", "app", "--env-file", "latin.env", "--min-uptime", "1ms"), "line 1")
	b.env = b.env[:len(b.env)-1]
	for _, step := range []func(){
		func() {},
		func() { b.killDaemon(); b.gpm("restart", "app") },
		func() { b.gpm("save"); b.gpm("kill"); b.gpm("resurrect") },
	} {
		step()
		b.has(procFile(b.pids("app")[0], "environ"), "WORD="+latin1+"\x00", "FILED="+latin1+"\x00")
	}
}

func TestALinkToAFolderThatIsNotUTF8IsRefused(t *testing.T) {
	b := newBox(t)
	b.write(latin1+"/run.sh", "sleep 600")
	b.must(os.Symlink(latin1, filepath.Join(b.dir, "current")))
	b.has(b.refused("start", "run.sh", "--cwd", "current"), "not UTF-8", "rename")
}
