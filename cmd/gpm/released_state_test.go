//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gpm/ipc"
)

// releasedServer is a way to get a port. Its app answers with $VERSION.
type releasedServer struct {
	sharing   ipc.Sharing
	loadFlags []string
}

var releasedServers = map[string]releasedServer{
	"node":           {ipc.Preload, nil},
	"node-keepalive": {ipc.Preload, []string{"-keepalive"}},
	"handoff":        {ipc.Handoff, nil},
	"proxy":          {ipc.Proxy, []string{"-keepalive"}},
}

// serve has the release start two instances.
func (old *released) serve(b *box, name string, sharing ipc.Sharing) (port string) {
	b.Helper()
	port = freePort()
	program := map[ipc.Sharing][]string{
		ipc.Preload: {"plain.js", "--port", port, "--", port},
		ipc.Handoff: {bin + "/goplain", "--port", port, "--", port},
		ipc.Proxy:   {"exec goplain $PORT", "--proxy", "127.0.0.1:" + port},
	}[sharing]
	old.gpm(b, append([]string{"start", "--name", name, "-i", "2", "--min-uptime", "200ms"}, program...)...)
	b.listening(1)
	b.same(b.describe(name).Sharing, sharing)
	return port
}

func (b *box) hasTodaysStopDefaults(app string) {
	b.Helper()
	if spec := b.describe(app).Spec; spec.KillSignal != 0 || spec.KillTimeout != nil {
		b.Errorf("%s still has %v and %v", app, spec.KillSignal, spec.KillTimeout)
	}
}

func TestAnUpdateFromAReleaseLosesNothing(t *testing.T) {
	withEachRelease(t, func(t *testing.T, old *released) {
		for name, server := range releasedServers {
			t.Run(name, func(t *testing.T) {
				b := nodeBox(t)
				port := old.serve(b, "web", server.sharing)
				running := func() (pids []int) {
					app := b.describe("web")
					for _, process := range app.Instances {
						pids = append(pids, process.PID)
					}
					return pids
				}
				before, first := running(), report[ipc.Info](b, "ping")
				b.same(first.Version, old.version)

				b.lossless(b.load(port, "gpm update", server.loadFlags...), 0)
				last := report[ipc.Info](b, "ping")
				keeper, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", last.KeeperPID))
				b.same([]any{last.Version, last.KeeperPID, keeper}, []any{"dev", first.KeeperPID, bin + "/gpm"})
				b.online("web", 2)
				b.same(running(), before)
				b.hasTodaysStopDefaults("web")
				b.until("any proxy runs the new binary", func() bool {
					return !slices.ContainsFunc(b.describe("web").Proxies, func(proxy ipc.Instance) bool {
						binary, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", proxy.PID))
						return binary != keeper
					})
				})

				b.lossless(b.load(port, "VERSION=v2 gpm reload web --update-env", server.loadFlags...), 0)
				b.online("web", 2)
				b.has(b.get(port, "/"), "v2")
				b.until("the old instances have gone", func() bool { return !slices.ContainsFunc(before[:2], b.alive) })
			})
		}
	})
}

func TestWhatAReleaseSavedResurrectsAndRollsBack(t *testing.T) {
	withEachRelease(t, func(t *testing.T, old *released) {
		b := nodeBox(t)
		ports := map[string]string{}
		for _, sharing := range []ipc.Sharing{ipc.Preload, ipc.Handoff, ipc.Proxy} {
			ports[string(sharing)] = old.serve(b, string(sharing), sharing)
		}
		plain := b.env
		b.env = append(slices.Clone(plain), "VERSION=v2")
		old.gpm(b, "reload", "all", "--update-env")
		b.env = plain
		old.gpm(b, "config", "set", "preload", "limit", "7")
		old.gpm(b, "start", "true", "--name", "job", "--schedule", "0 4 1 1 *")
		for _, name := range []string{"idle", "deleted"} {
			old.gpm(b, "start", "sleep 600", "--name", name, "--min-uptime", "1ms")
		}
		old.gpm(b, "stop", "idle")
		old.gpm(b, "save")
		listed := func() (rows []string) {
			for _, i := range b.ls() {
				rows = append(rows, fmt.Sprint(i.ID, " ", i.Name, " ", i.Status, " ", i.Revision))
			}
			return rows
		}
		before := listed()
		old.gpm(b, "delete", "deleted") // Only the snapshot has it now.
		old.gpm(b, "kill")

		b.gpm("resurrect")
		b.same(listed(), before)
		b.hasTodaysStopDefaults("idle")
		b.hasTodaysStopDefaults("deleted")
		b.same(strings.TrimSpace(b.gpm("config", "get", "preload", "limit")), 7)
		for name, port := range ports {
			b.until(name+" listens", func() bool { return !refuses(port) })
			b.has(b.get(port, "/"), "v2")
			b.lossless(b.load(port, "gpm rollback "+name), 0)
			b.has(b.get(port, "/"), "v1")
		}
	})
}

func TestAnAppFromBeforeTheKeyStdinKeepsItsEmptyInput(t *testing.T) {
	withEachRelease(t, func(t *testing.T, old *released) {
		if slices.ContainsFunc(old.Keys, func(key ipc.Key) bool { return key.Name == "stdin" }) {
			t.Skip("this release has the key")
		}
		b := newBox(t)
		b.write("reader.sh", "cat; touch ended-$$; exec sleep 600\n")
		b.write("apps.toml", "[[apps]]\nname = 'declared'\nscript = 'reader.sh'\nmin_uptime = '1ms'\n")
		old.gpm(b, "start", "reader.sh", "--name", "typed", "--min-uptime", "1ms")
		old.gpm(b, "start", "apps.toml")
		hasEnded := func(app string) bool {
			_, err := os.Stat(fmt.Sprint(b.dir, "/ended-", b.online(app, 1)[0].PID))
			return err == nil
		}
		for _, commands := range []string{
			"update", "reload all", "restart all --update-env", "start reader.sh --name typed", "kill; resurrect",
			"rollback typed; rollback declared",
		} {
			for command := range strings.SplitSeq(commands, ";") {
				b.gpm(strings.Fields(command)...)
			}
			b.until("both have ended after "+commands, func() bool { return hasEnded("typed") && hasEnded("declared") })
		}
		b.gpm("start", "reader.sh", "--name", "new", "--min-uptime", "200ms")
		b.same(hasEnded("new"), false)
		b.same(b.describe("declared").Spec.Stdin, ipc.EmptyInput)
		b.gpm("reload", "apps.toml") // A file declares every key.
		b.same(b.describe("declared").Spec.Stdin, "")
	})
}
