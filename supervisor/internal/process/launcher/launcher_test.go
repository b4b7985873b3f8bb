package launcher

import (
	"fmt"
	"strings"
	"testing"
)

// chain makes each command the child of the one before. * marks one that listens, and | one with an output of its own.
func chain(commands ...string) (tree Tree) {
	for i, command := range commands {
		tree = append(tree, Process{
			PID: i + 1, Parent: i, Args: strings.Fields(strings.TrimLeft(command, "*|")),
			Listens: strings.Contains(command, "*"), Inherits: !strings.Contains(command, "|"),
		})
	}
	return tree
}

func TestLaunchersAndServers(t *testing.T) {
	for _, c := range []struct {
		tree               Tree
		launchers, servers string
	}{
		{chain("*node app.js"), "[]", "[1]"},
		{chain("npm start", "sh -c x", "node /a/node_modules/.bin/cross-env x", "*node app.js"), "[1 3]", "[4]"},
		{chain("node /a/node_modules/tsx/dist/cli.mjs app.ts", "|node app.ts", "|esbuild"), "[1]", "[2]"},
		{chain("bun run start", "bash -c x", "node worker.js"), "[1]", "[3]"},
		{chain("bun run worker.ts", "ffmpeg"), "[]", "[1]"},
		{chain("python manage.py runserver", "*python manage.py runserver"), "[1]", "[2]"},
		{chain("*gunicorn app", "*gunicorn app"), "[]", "[1]"},
		{chain("bash run.sh", "*server"), "[]", "[2]"},
		{chain("bash loop.sh", "sleep 1"), "[]", "[1]"},
		{chain("node pool.js", "|node worker.js"), "[]", "[1]"},
		{chain("node worker.js --fast", "node helper.js --fast"), "[]", "[1]"},
		{chain("node /bin/wrap worker.js", "node --trace-gc /app/worker.js"), "[1]", "[2]"},
		{chain("python worker.py", "ffmpeg"), "[]", "[1]"},
	} {
		launchers := []int{}
		for _, p := range c.tree {
			if c.tree.Launches(p) {
				launchers = append(launchers, p.PID)
			}
		}
		if servers := c.tree.Servers(1); fmt.Sprint(launchers) != c.launchers || fmt.Sprint(servers) != c.servers {
			t.Errorf("%v has the launchers %v and the servers %v", c.tree, launchers, servers)
		}
	}
}
