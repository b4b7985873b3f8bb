//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gpm/ipc"
)

// The apps say when they are ready, so that what is known of them does not depend on time.
// They set kill_signal and kill_timeout, which a spec's JSON has only then.
const tourApps = `[[apps]]
name = "web"
script = "web.js"
port = PORT
instances = 2
wait_ready = true
min_uptime = "100ms"
pid_file = "web.pid"
out_file = "web.log"
kill_signal = "SIGINT"
kill_timeout = "5s"
env = { COLOUR = "red" }

[[apps]]
name = "worker"
script = "ready.js"
wait_ready = true
min_uptime = "100ms"
kill_signal = "SIGINT"
kill_timeout = "5s"
config = { factor = 3 }
`

// tour has each verb that prints JSON, failures included. What fields they have is the release's to say.
var tour = []string{
	"version", "check apps.toml", "export kubernetes apps.toml --image shop", "start apps.toml", "ping",
	"call worker 2", "call worker null", "send worker 2", "map worker",
	"config set worker limit 7", "config get worker", "config unset worker limit",
	"reload web", "reload web --node-args=--bad", "rollback web", "restart web", "scale web 1", "reset web",
	"ls", "describe web", "describe worker --show-env", "history web", "pid web", "id web", "env web",
	"jlist", "prettylist", "logs --nostream", "metrics", "metrics --listen off", "doctor", "startup --print",
	"signal SIGCONT web", "flush", "reloadLogs", "save", "stop web", "ls web", "stop nobody", "delete web", "resurrect",
	"init", "import pm2 dump.pm2",
}

func TestNoReleasedJSONFieldOrMetricHasGone(t *testing.T) {
	withEachRelease(t, func(t *testing.T, old *released) {
		need(t, "node")
		var was, is, mixed jsonFields
		t.Run("tours", func(t *testing.T) {
			t.Run("released", func(t *testing.T) { was = old.tour(newBox(t), old.binary, old.binary) })
			t.Run("current", func(t *testing.T) { is = old.tour(newBox(t), "gpm", "gpm") })
			t.Run("mixed", func(t *testing.T) { mixed = old.tour(newBox(t), old.binary, "gpm") })
		})
		if t.Failed() {
			return
		}
		for _, field := range slices.Sorted(maps.Keys(was)) {
			if !is[field] {
				t.Errorf("%s has gone", field)
			} else if !mixed[field] {
				t.Errorf("%s has gone for the release's client", field)
			}
		}
	})
}

// jsonFields is a set of paths with their types, such as "gpm ls: [].pid (float64)".
type jsonFields map[string]bool

func (old *released) tour(b *box, client, daemon string) jsonFields {
	fields := jsonFields{}
	b.write("apps.toml", strings.ReplaceAll(tourApps, "PORT", freePort()))
	b.write("web.js", "require('http').createServer().listen(process.env.PORT, () => process.send('ready'));")
	b.write("ready.js", "require('./examples/worker.js'); process.send('ready');")
	b.same(finish(b.command(daemon, "resurrect")).code, 0)
	events := b.streamOf(b.command(client, "events", "--json"))
	for _, line := range tour {
		args := strings.Fields(line)
		isVerb := func(verb releasedVerb) bool { return slices.Equal(verb.Path, args[:1]) }
		if !slices.ContainsFunc(old.Verbs, isVerb) {
			continue
		} else if args[0] == "import" {
			b.remove("ecosystem.toml") // It never overwrites what init wrote.
		}
		cmd := b.command(client, append([]string{"--json"}, args...)...)
		cmd.Stdin = strings.NewReader("1\n")
		o := finish(cmd)
		if fields.addAll("gpm "+line+": ", o.out) == 0 {
			b.Errorf("gpm %s prints no JSON: %s", line, o)
		}
		if line == "metrics" {
			fields.addMetrics(b, o.out)
		}
	}
	events.await(`"type":"exit"`)
	fields.addAll("gpm events: ", events.String())
	return fields
}

// addAll takes each line that is JSON, or else the whole, and counts them.
func (f jsonFields) addAll(path, output string) (values int) {
	for _, text := range append(strings.Split(strings.TrimSpace(output), "\n"), output) {
		if value := any(nil); !strings.HasPrefix(text, " ") && json.Unmarshal([]byte(text), &value) == nil {
			f.add(path, value)
			values++
		}
	}
	return values
}

func (f jsonFields) add(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			f.add(path+"."+name, member)
		}
	case []any:
		for _, item := range value {
			f.add(path+"[]", item)
		}
	}
	f[path] = true
	if value != nil {
		f[fmt.Sprintf("%s (%T)", path, value)] = true
	}
}

func (f jsonFields) addMetrics(b *box, output string) {
	var metrics ipc.Metrics
	b.must(json.Unmarshal([]byte(output), &metrics))
	for _, metric := range metrics {
		f[fmt.Sprintf("the %s %s", metric.Type, metric.Name)] = true
		for _, sample := range metric.Samples {
			for label := range sample.Labels {
				f[fmt.Sprintf("the label %s of %s", label, metric.Name)] = true
			}
		}
	}
}
