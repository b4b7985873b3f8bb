//go:build linux

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"gpm/ipc"
)

// pane is monit in a tmux server of the test's own.
type pane struct {
	*box
	program string
}

// monit starts at 80x24, and notes its pid, its exit code, and the terminal's modes before and after.
func (b *box) monit(args string) pane {
	p := pane{b, need(b.T, "tmux")}
	b.write("monit.sh", `echo shell; stty -g >before
sh -c 'echo $$ >pid; exec gpm monit `+args+`'
code=$?; stty -g >after; echo "ended $code"; exec cat`)
	p.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "monit.sh")
	b.Cleanup(func() {
		p.tmux("kill-server")
		b.until("tmux has ended", func() bool {
			return !slices.ContainsFunc(b.processes(), func(pid int) bool {
				return strings.Contains(procFile(pid, "environ"), "MONIT_PANE=")
			})
		})
	})
	return p
}

func (p pane) tmux(args ...string) string {
	p.Helper()
	cmd := p.command(p.program,
		append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(p.root, "tmux")}, args...)...)
	cmd.Env = append(cmd.Env, "MONIT_PANE=1", "LC_ALL=C.UTF-8")
	o := finish(cmd)
	if o.code != 0 {
		p.Fatalf("tmux %q: %s", args, o)
	}
	return o.out
}

func (p pane) press(keys ...string) { p.tmux(append([]string{"send-keys", "--"}, keys...)...) }

// shows waits for a screen that matches every pattern.
func (p pane) shows(patterns ...string) (screen string) {
	p.Helper()
	defer func() {
		if p.Failed() {
			p.Log("\n" + screen)
		}
	}()
	p.until("the screen shows "+strings.Join(patterns, " and "), func() bool {
		screen = p.tmux("capture-pane", "-p")
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			return !regexp.MustCompile(pattern).MatchString(screen)
		})
	})
	return screen
}

func (p pane) isRestored() {
	p.Helper()
	p.lacks(p.shows("shell\nended 0"), "gpm monit")
	p.same(p.read("after"), p.read("before"))
	p.same(p.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}"), "0 1 1\n")
}

func TestMonitFillsTheTerminalAtAnySize(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "echo hello; exec sleep 1000", "--name", "nap", "-x", "-i", "14")
	p := b.monit("")
	p.shows(`14 of 14 online.*rows 1-12`, `>   0 nap +online +0 +- +\d+% +[▁-█]{2,} +[\d.]+[KM] +[▁-█]{2,}\n`,
		`\| hello`, `\A(.*\n){23}.*q quit\n\z`)
	p.press(slices.Repeat([]string{"Down"}, 20)...)
	p.shows(`rows 3-14`, `>  13 nap`)

	p.tmux("resize-window", "-x", "132", "-y", "40")
	screen := p.shows(`\A(.*\n){39}.*q quit\n\z`, `    0 nap`, `>  13 nap`, `─{100}`)
	b.same(utf8.RuneCountInString(regexp.MustCompile(`── log.*`).FindString(screen)), 132)
	b.same(strings.Count(screen, "q quit"), 1)
	p.tmux("resize-window", "-x", "30", "-y", "3")
	p.shows(`monit needs 50x7`)
	p.tmux("resize-window", "-x", "50", "-y", "7")
	p.shows(`>  13 nap +online`, `\A(.*\n){6}.*select`)
	p.tmux("resize-window", "-x", "80", "-y", "24")
	p.shows(`\A(.*\n){23}.*q quit\n\z`)
	p.press("q")
	p.isRestored()
}

func TestMonitKeysChangeTheSelectedApp(t *testing.T) {
	b, port := nodeBox(t), freePort()
	b.gpm("start", "sleep 1000", "--name", "nap")
	b.gpm("start", "plain.js", "-i", "1", "--name", "web", "--", port)
	b.online("web", 1)
	nap, old := b.pids("nap"), b.pids("web")
	p := b.monit("")
	p.shows(`>   0 nap`, `1 web +online +0 +0 `)
	p.press("j", "-")
	p.shows(`log of web`, `scale failed: web: it cannot have 0 instances`)
	p.press("r")
	p.shows(`reload web: done`)
	b.same(slices.Equal(b.pids("web"), old), false)
	p.press("+")
	p.shows(`scale web: done`, `3 of 3 online`)
	p.press("j", "-")
	p.shows(`2 of 2 online`, `>   1 web`)
	b.write("plain.js", "throw new Error('broken')")
	p.press("r")
	p.shows(`reload failed: web: `, `Error: broken|\[gpm\] .*exited`)

	p.tmux("set-buffer", "sy")
	p.tmux("paste-buffer", "-p")
	p.press("s")
	p.shows(`Stop every instance of web\?`)
	p.press("n")
	p.shows(`web was not stopped`)
	b.online("web", 1)
	p.press("s", "y")
	p.shows(`stop web: done`, `web +stopped`)
	b.settles("web", ipc.Stopped)
	b.same(b.pids("nap"), nap)
	p.press("C-c")
	p.isRestored()
}

func TestMonitOutlivesTheDaemonAndShowsEscapesAsText(t *testing.T) {
	b := newBox(t)
	p := b.monit("")
	p.shows(`no daemon is running`)
	b.write("said", "\x1b]2;title\a \x1b[2J \x1b[31mred\x1b[0m \u009b \xff\x9b\n")
	b.gpm("start", "tail -f said", "--name", "talk")
	p.shows(regexp.QuoteMeta(`| \x1b]2;title\a \x1b[2J red \u009b ` + "\uFFFD\n"))
	b.lacks(p.tmux("display-message", "-p", "#{pane_title}"), "title")

	b.killDaemon()
	said, err := os.OpenFile(filepath.Join(b.dir, "said"), os.O_WRONLY|os.O_APPEND, 0)
	b.must(err)
	defer said.Close()
	_, err = said.WriteString("after the crash\n")
	b.must(err)
	b.same(strings.Count(p.shows(`after the crash`, `talk +online`), " red "), 1)
	b.gpm("kill")
	p.shows(`no daemon is running`)

	pid, err := strconv.Atoi(strings.TrimSpace(b.read("pid")))
	b.must(err)
	b.must(syscall.Kill(pid, syscall.SIGTERM))
	p.isRestored()
}

func TestMonitRefusesWhatItCannotShow(t *testing.T) {
	b := newBox(t)
	b.has(b.refused("monit"), "needs a terminal", "gpm ls --json")
	b.monit("absent").shows(`no app matches "absent"`, `ended 1`)
}
