//go:build linux

package main

import (
	"os"
	"strings"
	"testing"
)

// inputProbe logs whether its input is open at each SIGUSR1, and once at its start. A read that may not wait tells.
const inputProbe = `look() {
  if dd if=/dev/stdin iflag=nonblock status=none 2>/dev/null
  then echo "$1 $name: empty"
  else echo "$1 $name: open"
  fi
}
trap 'look later' USR1
look first
while :; do sleep 0.05; done
`

func TestTheKindOfAppChoosesItsInput(t *testing.T) {
	b := newBox(t)
	b.write("probe.sh", inputProbe)
	for _, c := range []struct{ name, flags, want string }{
		{"app", "", "open"},
		{"cluster", "-i 1", "open"},
		{"activated", "--listen 127.0.0.1:" + freePort(), "open"},
		{"chosen", "--stdin empty", "empty"},
		{"once", "--no-autorestart", "empty"},
		{"stops", "--stop-exit-codes 0", "empty"},
		{"server", "--no-autorestart --port " + freePort(), "open"},
		{"console", "--no-autorestart --stdin open", "open"},
	} {
		b.gpm(append([]string{"start", "probe.sh", "--no-wait", "--name", c.name}, strings.Fields(c.flags)...)...)
		b.logged("first " + c.name + ": ")
		b.has(b.logs(c.name), c.name+": "+c.want)
	}
	b.has(b.refused("start", "probe.sh", "--stdin", "closed"), `"closed" is neither open nor empty`)
}

func TestJobsBuildsAndHooksReadTheirInputToItsEnd(t *testing.T) {
	b := newBox(t)
	b.gpm("start", "cat; touch job", "--name", "job", "--schedule", "* * * * * *")
	b.gpm("start", "sleep 600", "--name", "app", "--stdin", "open", "--min-uptime", "1ms",
		"--build", "cat; test ! -e broken", "--health-check", "cat", "--on-event", "cat; touch hook")
	b.write("broken", "")
	b.refused("reload", "app")
	for _, file := range []string{"job", "hook"} {
		b.until("the "+file+" has ended", func() bool {
			_, err := os.Stat(b.dir + "/" + file)
			return err == nil
		})
	}
}

func TestAJobDoesNotGetTheInputOfGpmRuntime(t *testing.T) {
	b := newBox(t)
	input, writer, err := os.Pipe()
	b.must(err)
	defer writer.Close()
	defer input.Close()
	_, err = writer.WriteString("typed\n")
	b.must(err)
	cmd := b.command("gpm", "runtime", "cat; echo ended", "--no-autorestart", "--raw")
	cmd.Stdin = input
	o := finish(cmd)
	b.same([]any{o.code, o.out}, []any{0, "ended\n"})
}

func TestInputStaysOpenThroughACrashAndAnUpdate(t *testing.T) {
	b := nodeBox(t)
	b.write("probe.sh", inputProbe)
	b.write("console.js", `process.stdin.on('end', () => process.exit(0)).resume(); console.log('reading');`)
	b.gpm("start", "probe.sh", "console.js", "--min-uptime", "1ms")
	b.logged("first probe: open")
	b.logged("reading")
	before := b.pids("all")
	for i, upset := range []func(){b.killDaemon, func() { b.gpm("update") }} {
		upset()
		b.gpm("signal", "SIGUSR1", "probe")
		b.until("it has looked again", func() bool { return strings.Count(b.logs("probe"), "later probe") > i })
	}
	b.lacks(b.logs(), "empty", "exited")
	b.same(b.pids("all"), before)

	for i, step := range []struct{ commands, want string }{
		{"kill; resurrect", "open"},
		{"reload probe --stdin empty", "empty"},
		{"rollback probe", "open"},
	} {
		for command := range strings.SplitSeq(step.commands, ";") {
			b.gpm(strings.Fields(command)...)
		}
		var starts []string
		b.until("it has started after "+step.commands, func() bool {
			starts = strings.Split(b.logs("probe"), "first probe: ")[1:]
			return len(starts) == i+2
		})
		b.same(field(starts[i+1], ""), step.want)
	}
}

func TestAnotherUsersAppCanOpenItsInputByName(t *testing.T) {
	b := newBox(t)
	if os.Geteuid() != 0 {
		t.Skip("only root runs apps as other users")
	}
	b.must(os.Chmod(b.root, 0o755))
	b.gpm("start", "exec 3</dev/stdin && echo opened $((6*7)); sleep 600", "-n", "app", "--user", "nobody",
		"--min-uptime", "1ms")
	b.logged("opened 42")
}
