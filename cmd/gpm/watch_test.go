//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gpm/ipc"
)

// save replaces the server as editors do, by a rename.
func (b *box) save(version, prelude string) {
	b.write("site/.server.js.swp", prelude+strings.Replace(b.read("plain.js"), "'v1'", "'"+version+"'", 1))
	b.must(os.Rename(b.dir+"/site/.server.js.swp", b.dir+"/site/server.js"))
}

func (b *box) watched(prelude string, flags ...string) (port string) {
	port = freePort()
	b.save("one", prelude)
	b.gpm(append(append([]string{"start", "server.js", "--cwd", "site", "-n", "web", "-i", "1", "--watch=true"},
		flags...), "--", port)...)
	b.listening(1)
	return port
}

// causes waits for a last change, and so lists all that came before it.
func (b *box) causes() (causes []string) {
	b.Helper()
	idle := func(last string) func() bool {
		return func() bool {
			history := b.describe("web").History
			newest := history[len(history)-1]
			return strings.HasPrefix(newest.Cause, last) && newest.Outcome != ipc.Underway
		}
	}
	b.until("no reload runs", idle(""))
	b.write("site/last", "")
	b.until("the last change is read", idle("last "))
	for _, attempt := range b.describe("web").History[1:] {
		causes = append(causes, strings.TrimSuffix(attempt.Cause, " changed"))
	}
	return causes[:len(causes)-1]
}

func (b *box) answers(port, version string) {
	b.Helper()
	b.until("it answers "+version, func() bool {
		body, _ := fetch(oneShot, "http://127.0.0.1:"+port)
		return strings.HasPrefix(body, version+" ")
	})
}

func TestASaveReloadsAndBrokenCodeDoesNot(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"--watch-poll=false", "--watch-poll=50ms"} {
		t.Run(how, func(t *testing.T) {
			b := nodeBox(t)
			port := b.watched("", how)
			b.gpm("reload", "web", "--min-uptime", "1ms")
			b.save("two", "")
			b.answers(port, "two")
			b.logged("server.js changed")
			b.save("three", "throw new Error('typo');")
			b.logged("failed: instance 0 exited with code 1")
			b.same(b.version(port), "two")
			b.killDaemon()
			b.save("four", "")
			b.answers(port, "four")
		})
	}
}

func TestAWatchReloadLosesNothingAndSkipsTheHold(t *testing.T) {
	b := nodeBox(t)
	port := b.watched("", "-i", "2", "--min-uptime", "1h")
	b.lossless(b.load(port, `echo >>site/server.js; until gpm history web | grep -q '^2 .*current'; do sleep 0.1; done`,
		"-keepalive"), 0)
}

func TestASaveRevivesAnErroredAppButNotAStoppedOne(t *testing.T) {
	b := nodeBox(t)
	port := freePort()
	b.save("one", "process.exit(1);")
	b.refused("start", "server.js", "--cwd", "site", "-n", "web", "--watch=true", "--max-restarts", "1",
		"--min-uptime", "1h", "--", port)
	b.settles("web", ipc.Errored)
	b.save("two", "")
	b.answers(port, "two")
	b.online("web", 1)

	b.gpm("start", "sleep", "--cwd", "site", "-n", "witness", "--watch=true", "--min-uptime", "1ms", "--", "600")
	b.gpm("stop", "web")
	b.save("three", "")
	b.until("the other app has reloaded", func() bool { return b.describe("witness").Revision == 2 })
	b.same(b.ls("web")[0].Status, ipc.Stopped)
}

func TestWatchIgnoresWhatIsNotCode(t *testing.T) {
	b := nodeBox(t)
	b.write("site/env/pyvenv.cfg", "")
	b.watched("console.log('up');", "--ignore-watch", "data/**/*.db", "--output", "out.log", "--pid", "web.pid",
		"--build", "date +%N >built.txt")
	for _, name := range []string{
		".git/index", "node_modules/a/b.js", "__pycache__/a.pyc", "env/lib/a.py", "server.js~", "#server.js#",
		"data/a/b/c.db",
	} {
		b.write("site/"+name, "x")
	}
	b.write("site/lib/new/deep.js", "")
	b.logged("started revision 2")
	b.same(b.causes(), "[lib/new/deep.js]")
}

func TestWatchIgnoresWhatGpmWrites(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]func(*box){
		"a pid file on a slow disk": func(b *box) { b.write("site/.web-0.pid6388785917283801700", "") },
		"an archive on a slow disk": func(b *box) {
			b.write("site/out-0.log.20261231T100158.059300Z", "")
			b.write("site/.out-0.log.20261231T100158.059300Z.gz6388785917283801700", "")
			b.write("site/out-0.log.20261231T100158.059300Z.gz", "")
		},
		"logrotate's archives": func(b *box) {
			b.write("site/out-0.log.1", "")
			b.write("site/out-0.log.old", "")
			b.write("site/out-0.log-20261231.gz", "")
		},
		"the files of instances that come and go": func(b *box) {
			b.gpm("scale", "web", "3")
			b.gpm("scale", "web", "1")
		},
		"another app's files": func(b *box) {
			b.gpm("start", "echo up; sleep 600", "-n", "other", "--output", "site/other.log", "--pid", "site/other.pid",
				"--min-uptime", "1ms")
			b.gpm("delete", "other")
		},
		"a profile": func(b *box) { b.sh("cd site; gpm profile web --for 300ms") },
		"a Unix socket": func(b *box) {
			b.write("unix.js", "require('net').createServer().listen('site/unix.sock')")
			b.gpm("start", "unix.js", "-i", "1")
			b.gpm("delete", "unix")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := nodeBox(t)
			b.watched("console.log('up');", "--output", "out.log", "--pid", "web.pid", "--min-uptime", "1ms")
			step(b)
			b.same(b.causes(), "[]")
		})
	}
}

func TestWatchFollowsALinkAndIgnoresWhatGpmWritesThroughOne(t *testing.T) {
	b := nodeBox(t)
	b.sh("mkdir -p site/var shared; ln -s var site/logs; ln -s ../shared site/lib; ln -s ../../home site/home")
	b.watched("console.log('up'); console.error('up');", "--min-uptime", "1ms",
		"--output", "logs/out.log", "--error", b.dir+"/shared/error.log", "--pid", "logs/web.pid")
	b.write("shared/word.js", "")
	b.logged("started revision 2")
	b.same(b.causes(), "[lib/word.js]")
}

func TestWatchSeesCodeThatBeginsLikeALog(t *testing.T) {
	b := nodeBox(t)
	b.watched("", "--output", "log", "--error", "app.log", "--merge-logs")
	for _, name := range []string{"login.js", "log.js", "app.logger.js"} {
		b.write("site/"+name, "")
		b.logged("] " + name + " changed")
	}
}

func TestWatchSeesWhatAnotherAppGenerates(t *testing.T) {
	b := nodeBox(t)
	b.watched("")
	b.gpm("start", "echo {}; sleep 600", "-n", "other", "--output", "site/routes.json", "--min-uptime", "1ms")
	b.logged("routes.json changed")
}

func TestWatchSeesAnotherAppsFileThatItNames(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "sleep 600", "-n", "web", "--watch", "other-1.pid", "--min-uptime", "1ms")
	b.gpm("start", "sleep 600", "-n", "other", "--pid", "other.pid", "--min-uptime", "1ms")
	b.logged("other-1.pid changed")
}

func TestABurstIsOneReloadAndAChangeDuringItOneMore(t *testing.T) {
	b := nodeBox(t)
	gate := fmt.Sprintf("while (require('fs').existsSync('%s/gate'));", b.dir)
	b.watched(gate)
	b.write("gate", "")
	for i := range 200 {
		b.write(fmt.Sprintf("checkout/%d/file.js", i), "")
	}
	b.must(os.Rename(b.dir+"/checkout", b.dir+"/site/checkout"))
	b.logged("started revision 2")
	b.write("site/a.js", "")
	b.write("site/b.js", "")
	b.remove("gate")
	b.logged("started revision 3")
	causes := b.causes()
	b.same(len(causes), 2)
	b.has(strings.Join(causes, "|"), "checkout/", "|a.js and 1 more")
}

func TestWatchBreaksALoopOfTheAppsOwnWrites(t *testing.T) {
	b := nodeBox(t)
	port := b.watched("require('fs').writeFileSync('state.json', String(process.pid));")
	b.logged("state.json changes after every reload")
	b.save("two", "")
	b.answers(port, "two")
}

func TestWatchNamesTheInotifyLimit(t *testing.T) {
	b := newBox(t)
	for i := range 10 {
		b.write(fmt.Sprintf("site/%d/a", i), "")
	}
	b.has(b.isolated(`unshare -Ur sh -ec 'echo 3 >/proc/sys/user/max_inotify_watches
		gpm start sleep --cwd site --watch=true --min-uptime 1ms -- 600 2>&1; gpm kill'`), "max_user_watches",
		"watch_poll")
}

func TestWatchBreaksALoopOfNewNames(t *testing.T) {
	b := nodeBox(t)
	b.watched("require('fs').writeFileSync(`run-${Date.now()}.txt`, '');")
	b.logged(".txt changes after every reload")
}

func TestABuildByHandStartsNoEndlessLoop(t *testing.T) {
	b := nodeBox(t)
	b.watched("", "--build", "date +%N >built.js")
	b.write("site/built.js", "by hand")
	b.logged("reloading to revision 5")
	b.same(len(b.causes()), 4)
}

func TestASaveOutlastsADaemonThatDiesInItsBuild(t *testing.T) {
	b := nodeBox(t)
	port := b.watched("", "--build", "while [ -e ../gate ]; do sleep 0.05; done")
	b.write("gate", "")
	b.save("two", "")
	b.loggedTimes("building:", 2)
	b.killDaemon()
	b.remove("gate")
	b.answers(port, "two")
}
