//go:build linux

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// named returns the path of a link to gpm.
func (b *box) named(name string) string {
	path := filepath.Join(b.dir, name)
	b.must(os.Symlink(filepath.Join(bin, lean), path))
	return path
}

// column is what awk prints for a field of each row.
func column(table string, field int) (cells []string) {
	for line := range strings.Lines(table) {
		if words := strings.Fields(line); len(words) >= field && words[0] == "│" {
			cells = append(cells, words[field-1])
		}
	}
	return cells
}

func TestUnderTheNamePM2(t *testing.T) {
	b, port := newBox(t), freePort()
	link := b.named("pm2")
	pm2 := func(args ...string) string { return b.succeeds(link, args...) }
	b.same(strings.Split(pm2("ls"), "\n")[1], "│ id │ name      │ namespace   │ version │ mode    │ pid      │ uptime "+
		"│ ↺    │ status    │ cpu      │ mem      │ user     │ watching │")
	b.write("package.json", `{"version": "1.2.3"}`)
	b.env = append(b.env, "NODE_ENV=test", "SECRET=hunter2")
	long := "a│" + strings.Repeat("x", 50)
	pm2("serve", ".", port, "-n", "site", "--ftp")
	b.has(b.get(port, "/"), `href="./package.json"`)
	table := pm2("start", "sleep 600", "-n", long, "-i", "2", "-x", "--min-uptime", "1ms", "--no-color")
	shown := strings.Replace(long, "│", "|", 1)
	b.same(column(table, 4), []string{"name", shown, shown, "site"})
	b.same(column(table, 8), "[version 1.2.3 1.2.3 1.2.3]")
	b.same(column(pm2("stop", "2"), 18), "[status online stopped online]")
	b.same(column(pm2("--sort", "id:desc", "ls"), 2), "[id 2 1 0]")
	b.has(pm2("ls", "--sort", "size"), "warning: --sort cannot order", "│ site")
	b.has(pm2("-m", "ls"), "+--- site\nnamespace : default\n", "pid : 0\npm2 id : 2\nstatus : stopped\nmode : fork\n")

	described := strings.Join(strings.Fields(pm2("describe", "2")), " ")
	b.has(described, "with id 2 - name a", "│ status │ stopped │", "│ node env │ test │", "│ exec mode │ fork_mode │")
	b.lacks(described, "with id 1", "hunter2")
	b.has(pm2("describe", "2", "--show-env"), "hunter2")

	b.has(pm2("startup", "--print"), `ExecStart="`+filepath.Join(bin, lean)+`" resurrect`)
	pm2("update")
	pm2("reload", "site")
	b.has(b.get(port, "/"), "Index of /")

	b.lacks(b.succeeds(lean, "ls", "--no-color", "site"), "│")
	b.has(b.succeeds(lean, "ls", "-m", "site"), "+--- site\n")
	b.same(b.ls("--sort", "name")[2].Name, "site")
	b.has(b.refused("ls", "--sort", "id:up"), ":desc")
	b.same(column(pm2("delete", "all"), 2), "[id]")
}

func TestPM2HomeKeepsListsApart(t *testing.T) {
	b := newBox(t)
	link := b.named("pm2")
	homeFor := func(given string) string {
		cmd := b.command(link, "startup", "--print")
		cmd.Env = append(cmd.Env, "GPM_HOME=", "PM2_HOME="+given)
		return field(finish(cmd).out, "GPM_HOME=")
	}
	b.write("used/gpm.log", "")
	b.same(homeFor("other"), b.dir+`/other/gpm"`)
	b.same(homeFor(b.root+"/.pm2"), b.root+`/.gpm"`)
	b.same(homeFor("used/pm2"), b.dir+`/used"`)
}

func TestPM2RuntimePrintsAsPM2Does(t *testing.T) {
	b := newBox(t)
	link := b.named("pm2-runtime")
	run := func(flags ...string) outcome {
		once := []string{"start", "echo out; echo bad >&2; exit 3", "-n", "job", "--no-autorestart"}
		o := finish(b.command(link, slices.Concat(once, flags)...))
		b.same(o.code, 2)
		return o
	}
	plain := run("--odd", "value", "--secret", "s", "--delay", "0.01", "stray")
	b.has(plain.out, "\nout\n", "exited with code 3")
	b.has(plain.err, "\nbad\n", "no flag --odd", "no hosted service", `"stray" is ignored`)
	b.has(run("--json").out, `{"message":"bad","timestamp":"2`, `"type":"err","process_id":0,"app_name":"job"}`)
	b.has(run("--formatted", "--log-date-format", "[now]").out, "now: 0|job | out\n")
	b.same(finish(b.command(link)).code, 1)
}

func TestPM2RuntimeEndsWhenNothingRuns(t *testing.T) {
	b, port := newBox(t), freePort()
	b.env = append(b.env, "PM2_API_IPADDR=127.0.0.1", "SECRET=hunter2")
	link := b.named("pm2-docker")
	waiting := b.streamOf(b.command(link, "sleep 600", "--delay", "600", "--web", port))
	b.until("it listens", func() bool { return !refuses(port) })
	b.must(waiting.Process.Signal(syscall.SIGTERM))
	_ = waiting.Wait()

	run := b.streamOf(b.command(link, "--web", port, "sleep 600", "-n", "nap", "--min-uptime", "1ms"))
	run.await("started revision 1")
	b.online("nap", 1)
	listed := b.get(port, "/")
	b.has(listed, `"name":"nap"`, `"status":"online"`)
	b.lacks(listed, "hunter2")
	b.succeeds(lean, "delete", "all")
	_ = run.Wait()
	b.same(run.ProcessState.ExitCode(), 2)
}
