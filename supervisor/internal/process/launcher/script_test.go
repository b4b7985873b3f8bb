package launcher

import (
	"strings"
	"testing"
)

func TestWhereAScriptBegins(t *testing.T) {
	// A bar stands before the script. A command may be marked as one that binds, or that is only a fork.
	for _, text := range []string{
		"node app.js | sh -c deploy > gpm restart app",
		"node app.js | gpm restart app",
		"node app.js | node deploy.js",
		"node app.js |",
		"npm start > sh -c x > node worker.js | sh deploy.sh > npm run deploy > gpm restart app",
		"sh start.sh > node worker.js |",
		"node app.js > node app.js | sh -c deploy > gpm stop app",
		"node manager.js > binds node server.js | sh -c deploy > gpm stop app",
		"binds python gunicorn > forked gunicorn: worker | sh -c deploy > gpm stop app",
		"bash app.sh | forked bash app.sh > gpm stop app",
		"npm start > sh -c x > bash app.sh | sh deploy.sh > gpm stop app",
		"| sh update.sh > gpm stop app",
	} {
		own, _, _ := strings.Cut(text, "|")
		commands := func(text string) []string {
			return strings.FieldsFunc(text, func(r rune) bool { return r == '>' || r == '|' })
		}
		var line []Ancestor
		for i, command := range commands(text) {
			command, binds := strings.CutPrefix(strings.TrimSpace(command), "binds ")
			command, forked := strings.CutPrefix(command, "forked ")
			line = append(line, Ancestor{Process{PID: i + 1, Args: strings.Fields(command)}, binds, forked})
		}
		root := 1
		if own == "" { // The line begins with an orphan.
			root = 99
		}
		if got := ScriptStart(line, root); got != len(commands(own)) {
			t.Errorf("%s: the script begins at %d", text, got)
		}
	}
}
