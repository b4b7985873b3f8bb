//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpm/ipc"
)

func counted(first, last int) string {
	var lines strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintln(&lines, n)
	}
	return lines.String()
}

func (b *box) once(name, script string, flags ...string) {
	b.Helper()
	b.write(name+".sh", script)
	b.gpm(append([]string{"start", name + ".sh", "--no-autorestart", "--min-uptime", "1h"}, flags...)...)
}

func TestEveryLineIsThereOnceAcrossRotations(t *testing.T) {
	t.Parallel()
	for _, compress := range []bool{false, true} {
		t.Run(fmt.Sprint("compress=", compress), func(t *testing.T) {
			b := newBox(t)
			if !compress {
				b.withoutRace()
			}
			b.once("app", "seq 60000", "--log-max-size", "200k", "--log-retain", "100",
				fmt.Sprint("--log-compress=", compress))
			pattern := b.home + "/logs/app.log.*Z"
			if compress {
				pattern += ".gz"
			}
			b.until("it has rotated", func() bool {
				archives, _ := filepath.Glob(pattern)
				return len(archives) >= 10
			})
			b.same(b.gpm("logs", "--nostream", "--raw", "--lines", "-1") == counted(1, 60000), true)
			b.same(b.gpm("logs", "--nostream", "--raw", "--grep", "^1.$", "-n", "3"), "17\n18\n19\n")
			b.gpm("flush", "app")
			b.same(b.logs(), "")
		})
	}
}

func TestFollowerHasNoGapAndNoRepeat(t *testing.T) {
	b := newBox(t)
	b.write("app.sh",
		"n=0; until [ -e stop ]; do echo $((n += 1)); [ $((n % 50)) = 0 ] && sleep 0.01; done; echo end; sleep 1000")
	b.gpm("start", "app.sh", "--log-max-size", "20k", "--log-retain", "1000")
	follower := b.stream("logs", "--raw", "-n", "-1")
	follower.await("\n1000\n")
	seen := strings.Count(follower.String(), "\n")
	follower.await(fmt.Sprintln(seen + 1000))
	b.write("stop", "")
	follower.await("end\n")
	all := follower.String()
	b.same(all == counted(1, strings.Count(all, "\n")-1)+"end\n", true)
}

func TestStalledFollowerSlowsNobody(t *testing.T) {
	b := newBox(t)
	b.write("app.sh",
		"echo begin; until [ -e go ]; do sleep 0.02; done; "+
			"yes "+strings.Repeat("x", 999)+" | head -n 40000; echo end; sleep 1000")
	b.gpm("start", "app.sh")
	follower := b.stream("logs", "--raw")
	follower.await("begin")
	b.must(follower.Process.Signal(syscall.SIGSTOP))
	b.write("go", "")
	b.until("the app has written all", func() bool {
		return b.gpm("logs", "--nostream", "--raw", "-n", "1") == "end\n"
	})
	b.must(follower.Process.Signal(syscall.SIGCONT))
	follower.await("fell behind and missed")
}

func TestLogFilters(t *testing.T) {
	b := newBox(t)
	b.once("a", "echo early")
	since := time.Now().Format(time.RFC3339Nano)
	b.once("b", `echo problem >&2; printf 'caf\xe9'`)
	b.same(b.logs("--raw", "--out", "--since", since), "caf\xe9\n")
	b.same(b.logs("--raw", "--err"), "problem\n")
	b.has(b.logs("--timestamp", "--since", "1h", "a"), time.Now().Format("2006-"), " 0|a | early")
	b.has(b.logs("--format", "a"), " app=a id=0 type=out message=early")
	b.has(b.refused("logs", "--since", "10"), "such as 10m")
	b.has(b.refused("logs", "--grep", "("), "backslash")
	b.gpm("kill")
	b.has(b.logs("a"), "early")
	b.gpm("flush")
	b.same(b.logs(), "")
}

func TestAttachShowsTheFirstLine(t *testing.T) {
	b := newBox(t)
	b.stream("start", "echo first; sleep 1000", "--attach").await("0|echo | first")
}

func TestPM2LogFiles(t *testing.T) {
	b := newBox(t)
	b.once("a", "echo o; echo e >&2", "-i", "2", "-o", "l/out.log", "-e", "/dev/null", "--time")
	b.once("b", "echo o; echo e >&2", "-l", "l/both.txt", "--log-date-format", "[year] YYYY")
	b.once("c", "echo o", "-o", "l/c.log", "--log-type", "json")
	b.once("d", "seq 2000", "-o", "l/d.log")
	b.same(regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d: o\n$`).MatchString(b.read("l/out-1.log")), true)
	b.same(b.logs("a", "--raw"), "o\no\n")
	b.has(b.read("l/both.txt"), time.Now().Format("year 2006: e\n"), ": o\n")
	b.has(b.read("l/c.log"), `{"message":"o\n","timestamp":"`, `"type":"out","process_id":3,"app_name":"c"}`)
	b.same(b.read("l/d.log"), counted(1, 2000))
	b.has(b.gpm("jlist"), `"pm_out_log_path":"`+b.dir+`/l/out-1.log"`)
	b.gpm("flush", "d")
	b.same(b.read("l/d.log"), "")
}

func TestReloadLogsMakesAMovedFileAnew(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "sleep 1000", "-o", "out.txt", "--min-uptime", "0")
	b.must(os.Rename(b.dir+"/out.txt", b.dir+"/out.1"))
	b.gpm("reloadLogs")
	_, err := os.Stat(b.dir + "/out.txt")
	b.must(err)
}

func TestLoggingResumesAfterAnOutage(t *testing.T) {
	b := newBox(t)
	b.write("blocked", "a file where a folder should be")
	b.gpm("start", "while :; do echo tick; sleep 0.02; done", "--name", "app", "-o", "blocked/out.txt",
		"-e", "/dev/full")
	b.until("lost lines are shown", func() bool { return b.describe("app").LostLogLines > 0 })
	b.has(b.gpm("describe"), "log lines are being lost", "not a directory")
	b.remove("blocked")
	b.logged("is written again")
	b.has(b.read("blocked/out.txt"), "tick\n")
	b.same(b.settles("app", ipc.Online)[0].Restarts, 0)
}

func TestFullDiskStopsNoApp(t *testing.T) {
	b := newBox(t)
	b.write("app.sh", "while :; do seq 1000; sleep 0.01; done")
	b.has(b.isolated(`
		mkdir -p "$GPM_HOME/logs" &&
			mount -t tmpfs -o size=1m none "$GPM_HOME/logs" && head -c 900k /dev/zero > "$GPM_HOME/logs/ballast"
		gpm -s start app.sh
		until gpm describe app | grep 'no space'; do sleep 0.05; done
		rm "$GPM_HOME/logs/ballast"
		until grep -a 'written again' "$GPM_HOME/logs/app.log"; do sleep 0.05; done
		gpm -s stop app
		echo "torn: $(grep -cvE '^[^ ]+Z (0 out [0-9]+|[0-] gpm .*)$' "$GPM_HOME/logs/app.log")"
		gpm ls --json`),
		"lines were lost", "torn: 0", `"restarts":0`)
}
