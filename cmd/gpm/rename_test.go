package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpm/ipc"
)

// idler tells of its name, and on SIGINT waits while there is a file called hold.
const idler = `trap 'echo leaving; while [ -e hold ]; do sleep 0.05; done; exit' INT
echo "I am $name"; sleep 1000`

func TestRename(t *testing.T) {
	b := newBox(t)
	b.write("a.sh", idler)
	b.gpm("start", "a.sh", "--name", "old", "--min-uptime", "10")
	b.gpm("start", "a.sh", "--name", "other", "--depends-on", "old", "--min-uptime", "10")
	b.has(b.refused("restart", "old", "--name", "new"), "other depends on it")
	b.has(b.refused("restart", "other", "--name", "old", "--min-uptime", "10"), "in use")
	b.has(b.refused("restart", "all", "--name", "new"), "one app")
	b.has(b.refused("reload", "other", "--name", "new"), "gpm restart")
	b.has(b.refused("restart", "other", "--name", "7"), "read as an id")
	b.gpm("restart", "other", "--name", "other", "--depends-on", "null")
	b.gpm("signal", "SIGKILL", "old")
	b.until("it has crashed", func() bool { return b.ls("old")[0].Restarts == 1 })
	b.online("old", 1)
	b.gpm("save")

	b.has(b.gpm("restart", "old", "--name", "new", "--restart-delay", "7"), "renamed from old")
	renamed := b.describe("new")
	b.same([]any{renamed.Instances[0].ID, renamed.Instances[0].Restarts, len(renamed.History)}, []any{0, 2, 2})
	b.same(renamed.Spec.RestartDelay.String(), "7ms")
	b.logged("I am new")
	b.has(b.logs("new"), "I am old")
	b.same(len(report[ipc.Story](b, "why", "new").Crashes), 1)
	left, _ := filepath.Glob(filepath.Join(b.home, "*", "old*"))
	b.same(len(left), 0)
	b.gpm("kill")
	b.gpm("resurrect") // The snapshot has the old name.
	b.same(b.statuses(), []string{"0:new:online", "1:other:online"})
}

func TestRenameThatIsCutShort(t *testing.T) {
	b := newBox(t)
	b.write("a.sh", idler)
	b.write("hold", "")
	b.gpm("start", "a.sh", "--name", "old", "--kill-timeout", "1m")
	b.logged("I am old")
	before := b.pids()[0]
	renaming := b.background("restart", "old", "--name", "new")
	b.logged("leaving")
	b.has(b.refused("start", "a.sh", "--name", "new"), "under way")
	b.killDaemon()
	renaming()
	b.remove("hold")
	b.until("it runs again", func() bool { i := b.ls()[0]; return i.Status == ipc.Online && i.PID != before })

	// What a daemon leaves that dies after the new name is saved, with the app and without it.
	b.gpm("kill")
	old, renamed := filepath.Join(b.home, "state", "old.json"), filepath.Join(b.home, "state", "new.json")
	saved, err := os.ReadFile(old)
	b.must(err)
	asRenamed := strings.NewReplacer(`"name":"old"`, `"name":"new"`, `"content":{`, `"content":{"Formerly":"old",`)
	b.must(os.WriteFile(renamed, []byte(asRenamed.Replace(string(saved))), 0o600))
	b.gpm("resurrect")
	b.same(b.statuses(), []string{"0:old:online"})
	b.gpm("kill")
	b.must(os.WriteFile(renamed, []byte(asRenamed.Replace(string(saved))), 0o600))
	b.must(os.Remove(old))
	b.gpm("save")
	b.online("new", 1)
	b.has(b.logs("new"), "I am old")
}

func TestSavedAppsStayOutOfTheWay(t *testing.T) {
	b := newBox(t)
	b.write("a.sh", idler)
	b.write("b.sh", idler)
	b.gpm("start", "a.sh", "--name", "kept")
	b.gpm("start", "a.sh", "--name", "web", "--restart-delay", "7")
	b.gpm("kill")
	b.has(b.try("start", "b.sh", "--name", "web", "-f").err, "replaces the saved app")
	b.same(b.describe("web").Spec.RestartDelay, ipc.Duration(0))
	b.has(b.refused("start", "a.sh", "--name", "web"), "in use")
	b.gpm("stop", "all")
	b.has(b.gpm("restart", "all"), "only saved")
	b.gpm("start", "default")
	b.same(b.statuses(), []string{"0:kept:stopped", "1:web:online"})
	b.gpm("resurrect")
	b.same(b.statuses(), []string{"0:kept:online", "1:web:online"})
}

func TestARenameOutlastsTheDaemon(t *testing.T) {
	b := nodeBox(t)
	port := freePort()
	b.write("app.js", "const wait = setInterval(() => require('fs').existsSync('hold') || (clearInterval(wait), "+
		listensOnPort+"), 10)")
	b.gpm("start", "app.js", "-i", "1", "--port", port)
	b.write("hold", "")
	rename := b.background("restart", "app", "--name", "shop")
	b.until("the renamed app starts", func() bool {
		return strings.Contains(b.try("logs", "shop", "--nostream").out, "started revision 2")
	})
	b.killDaemon()
	rename()
	b.remove("hold")
	b.online("shop", 1)
	b.same(b.get(port, "/"), "ok")
}
