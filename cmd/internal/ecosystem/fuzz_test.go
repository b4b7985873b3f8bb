package ecosystem

import (
	"encoding/json"
	"testing"

	"gpm/ipc"
)

// A file is refused, or declares apps that the daemon can read.
func FuzzFile(f *testing.F) {
	f.Add(uint8(0),
		"[[apps]]\nscript = 'a.js' # [\nargs = \"\"\"\n[[apps]]\n\"\"\"\n[apps.env_x]\nA = 1\n[apps.config]\nb = [1.5]")
	f.Add(uint8(0), "apps = [{script = 'a', config = {a = nan}}, 1]")
	f.Add(uint8(1), "base: &b {script: a.js, watch: true}\napps:\n- <<: *b\n  env: {A: ~}\n")
	f.Add(uint8(1), "&a [*a, {<<: *a}]")
	f.Add(uint8(2), `{apps: [{script: "a.js", ignore_watch: ["[", null], instances: 0}, null]}`)
	f.Fuzz(func(t *testing.T, format uint8, text string) {
		origin := ipc.Declaration{File: "/srv/apps" + []string{".toml", ".yaml", ".json"}[format%3], Base: "/srv"}
		file := &File{places: map[string]*place{}}
		doc, err := parse(origin, text)
		if err != nil || file.declareAll(doc, origin, "") != nil {
			return
		}
		for _, app := range file.Apps {
			var back ipc.Declaration
			sent, err := json.Marshal(app)
			if err == nil {
				err = json.Unmarshal(sent, &back)
			}
			if err != nil || back.Spec.Validate() != nil {
				t.Errorf("%q is sent as %s: %v, %v", text, sent, err, back.Spec.Validate())
			}
		}
	})
}
