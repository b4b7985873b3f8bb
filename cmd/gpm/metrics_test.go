//go:build linux

package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gpm/ipc"
)

// scrape maps each series to its value, and fails on one that is there twice.
func (b *box) scrape() map[string]float64 {
	b.Helper()
	client := &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return ipc.Dial(b.home) },
	}}
	text, err := fetch(client, "http://gpm/v1/metrics")
	b.must(err)
	values := map[string]float64{}
	for line := range strings.Lines(text) {
		if line[0] == '#' {
			continue
		}
		gap := strings.LastIndexByte(line, ' ')
		if _, twice := values[line[:gap]]; twice {
			b.Errorf("%s is there twice", line[:gap])
		}
		values[line[:gap]], err = strconv.ParseFloat(strings.TrimSpace(line[gap:]), 64)
		b.must(err)
	}
	return values
}

func TestMetricsFollowAnApp(t *testing.T) {
	b, port := nodeBox(t), freePort()
	b.has(b.refused("metrics"), "no daemon is running")
	const server = `require('net').createServer(c => c.on('error', () => {}).write('hi')).listen(process.argv[2])`
	b.write("held.js", server)
	b.gpm("start", "held.js", "-i", "1", "--name", "web", "--drain-timeout", "10m", "--", port)
	b.listening(1)
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	b.must(err)
	defer conn.Close()
	_, err = io.ReadFull(conn, make([]byte, 2))
	b.must(err)

	const web = `{app="web",index="0"}`
	before := b.scrape()
	b.same(before["gpm_instance_up"+web], 1)
	b.same(before["gpm_instance_open_connections"+web], 1)
	for _, series := range []string{
		"gpm_instance_memory_bytes" + web, "go_goroutines", "process_open_fds", "process_resident_memory_bytes",
		"gpm_keeper_open_fds",
	} {
		if before[series] <= 0 {
			t.Errorf("%s is %v", series, before[series])
		}
	}

	// The connection keeps the old process beside its successor.
	b.gpm("reload", "web", "--no-wait")
	b.settles("web", ipc.Online, ipc.Draining)
	during := b.scrape()
	b.same(during["gpm_instance_up"+web], 1)
	b.same(during["gpm_instance_open_connections"+web], 1)
	conn.Close()
	b.until("the reload is counted", func() bool {
		return b.scrape()[`gpm_app_reloads_total{app="web",outcome="deployed"}`] == 1
	})

	b.write("held.js", "process.exit(3)")
	b.refused("reload", "web")
	b.same(b.scrape()[`gpm_app_reloads_total{app="web",outcome="failed"}`], 1)
	b.write("held.js", server)
	restarts := b.scrape()["gpm_instance_restarts_total"+web]
	b.gpm("signal", "SIGKILL", "web")
	b.until("the restart is counted", func() bool {
		return b.scrape()["gpm_instance_restarts_total"+web] == restarts+1
	})

	b.gpm("stop", "web")
	b.has(b.gpm("metrics"), "gpm_instance_up"+web+" 0\n", `gpm_instance_status{app="web",index="0",status="stopped"} 1`,
		`gpm_app_lost_log_lines_total{app="web"} 0`)
	b.has(report[ipc.Metrics](b, "metrics").String(), "gpm_instance_cpu_cores"+web+" 0\n")
}

func TestMetricsPassPromtoolWhateverTheName(t *testing.T) {
	promtool := need(t, "promtool")
	b := nodeBox(t)
	b.gpm("start", "sleep 1000", "--name", `a"} 1 b{c="\n é\`)
	b.write("any.js", `require('http').createServer((_, r) => r.end()).listen(process.env.PORT)`)
	b.gpm("start", "any.js", "-i", "2", "--proxy", "127.0.0.1:"+freePort())
	text := b.gpm("metrics")
	b.has(text, `gpm_app_instances{app="a\"} 1 b{c=\"\\n é\\"} 1`, `gpm_instance_up{app="any",index="proxy"} 1`)
	check := b.command(promtool, "check", "metrics")
	check.Stdin = strings.NewReader(text)
	b.same(finish(check), outcome{})
}

func TestMetricsListenerIsReadOnlyAndRemembered(t *testing.T) {
	b, port := newBox(t), freePort()
	for _, bad := range []string{"", "0", "70000", "web", "a.b:80", "unix:/x"} {
		b.has(b.refused("metrics", "--listen", bad), "is not an address")
	}
	b.has(b.refused("ping"), "no daemon")
	b.has(b.gpm("metrics", "--listen", port), "http://127.0.0.1:"+port+"/metrics")
	b.has(b.get(port, "/metrics"), "go_goroutines")
	info, err := os.Stat(filepath.Join(b.home, "metrics.json"))
	b.must(err)
	b.same(info.Mode(), os.FileMode(0o600))

	for _, path := range []string{"/", "/v1/apps", "/v1/logs", "/v1/metrics/listener"} {
		b.has(b.get(port, path), "404")
	}
	for path, status := range map[string]int{"/v1/kill": 404, "/v1/metrics/listener": 404, "/metrics": 405} {
		response, err := oneShot.Post("http://127.0.0.1:"+port+path, "application/json", strings.NewReader("{}"))
		b.must(err)
		response.Body.Close()
		b.same(response.StatusCode, status)
	}

	b.killDaemon()
	b.has(b.get(port, "/v1/metrics"), "go_goroutines")
	b.gpm("kill")
	b.gpm("start", "sleep 1000", "--name", "nap")
	b.has(b.get(port, "/metrics"), `app="nap"`)

	b.same(report[ipc.MetricsListener](b, "metrics", "--listen", "off"), ipc.MetricsListener{})
	b.same(refuses(port), true)
	b.killDaemon()
	b.same(refuses(port), true)
}

func TestMetricsListenerThatCannotStartStopsNothing(t *testing.T) {
	b, port, other := newBox(t), freePort(), freePort()
	b.gpm("metrics", "--listen", port)
	taken, err := net.Listen("tcp", "127.0.0.1:"+other)
	b.must(err)
	defer taken.Close()
	b.has(b.refused("metrics", "--listen", other), "address already in use")
	b.has(b.get(port, "/metrics"), "go_goroutines")

	b.gpm("kill")
	saved := filepath.Join(b.home, "metrics.json")
	b.must(os.WriteFile(saved, []byte(`{"version":1,"address":"127.0.0.1:`+other+`"}`), 0o600))
	b.gpm("start", "sleep 1000", "--name", "nap")
	b.has(b.gpm("metrics"), "warning: cannot serve metrics", `app="nap"`)
	b.has(b.read("../home/gpm.log"), "address already in use")
	taken.Close()
	b.until("the daemon has the port", func() bool { return !strings.Contains(b.gpm("metrics"), "warning") })
	b.has(b.get(other, "/metrics"), "go_goroutines")

	for text, cause := range map[string]string{`{"vers`: "unexpected end", `{"version":2}`: "version 2"} {
		b.must(os.WriteFile(saved, []byte(text), 0o600))
		b.killDaemon()
		b.has(b.gpm("metrics"), "warning: cannot read "+saved, cause)
		b.same(b.read("../home/metrics.json"), text)
	}
}
