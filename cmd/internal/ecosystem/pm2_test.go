package ecosystem

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"gpm/ipc"
)

func loadAs(t *testing.T, name, text string) (*File, error) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	folder, _ := os.Getwd()
	return Load(name, Caller{Folder: folder, Environment: "live"})
}

// declared returns as JSON the keys of the first app that differ from those of {script: "a.js"}.
func declared(t *testing.T, name, text string) string {
	t.Helper()
	var specs [2]map[string]any
	for i, source := range [][2]string{{"plain.json", `{script: "a.js"}`}, {name, text}} {
		file, err := loadAs(t, source[0], source[1])
		if err != nil || file.Warnings != nil {
			return fmt.Sprint(file.Warnings, err)
		}
		data, _ := json.Marshal(file.Apps[0].Spec)
		if err := json.Unmarshal(data, &specs[i]); err != nil {
			t.Fatal(err)
		}
	}
	for key, value := range specs[0] {
		if reflect.DeepEqual(specs[1][key], value) {
			delete(specs[1], key)
		}
	}
	data, _ := json.Marshal(specs[1])
	return string(data)
}

func needNode(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
}

func TestShapes(t *testing.T) {
	t.Chdir(t.TempDir())
	const app = `{"script": "a.js", "port": 80}`
	for _, shape := range []string{
		`%s`, `[%s]`, `{"apps": %s}`, `{"apps": [%s], "deploy": {}, "static": []}`,
		`{"pm2": [%s], "deploy": [{"repo": "x"}]}`,
	} {
		for _, name := range []string{"a.json", "a.json5", "a.yml", "a.config.js"} {
			if got := declared(t, name, "\uFEFF\r\n"+fmt.Sprintf(shape, app)+"\r\n"); got != `{"port":80}` {
				t.Errorf("%s in %s: %s", shape, name, got)
			}
		}
	}
}

func TestKeysOfPM2(t *testing.T) {
	t.Chdir(t.TempDir())
	for keys, want := range map[string]string{
		`max_restarts: 0, kill_timeout: 0, listen_timeout: false, exec_mode: "", ` +
			`cron_restart: 0, env_live: false, cwd: null`: `{}`,

		`max_restarts: Infinity, max_memory_restart: false, stop_exit_codes: false`: `{}`,

		`max_restarts: 9007199254740991, vizion: false, windowsHide: true, sourceMapSupport: false, io: {a: 1}`: `{}`,

		`stop_exit_codes: 0, log_retain: 0`:                   `{"log_retain":0,"stop_exit_codes":[0]}`,
		`auto_restart: false, min_uptime: (1 + 1) * 60 * 1e3`: `{"autorestart":false,"min_uptime":"2m0s"}`,

		`merge_logs: true, combine_logs: true`:                       `{"merge_logs":true}`,
		`instances: "max"`:                                           `{"instances":0,"merge_logs":true}`,
		`instances: -1, exec_mode: "cluster", execute_command: true`: `{"exec_mode":"fork","instances":-1}`,

		`watch_options: {usePolling: true, followSymlinks: false}`: `{"watch_poll":"500ms"}`,
		`watch_options: {usePolling: true, interval: 2000, ignored: "a b"}`: `{"ignore_watch":["a b"],` +
			`"watch_poll":"2s"}`,

		`ignore_watch: ["[\/\\]\./", "logs"]`: `{"ignore_watch":["logs"]}`,
		`append_env_to_name: true`:            `{"name":"a-live"}`,
		`env: {ID: 123456789012345678901, 1: 0x10, T: 'it\'s \u00e9\ud83d\ude00\x41'}`: `{"env":{"1":"16",` +
			`"ID":"123456789012345678901","T":"it's é😀A"}}`,

		`env_live: {A: 1}, deploy: {live: {env: {A: 2, B: 2}}}`: `{"environments":{"live":{"A":"1","B":"2"}}}`,
		`watch: true, ignore_watch: ["[\/\\]\./"]`: `[a.json, line 1: app 1: ` +
			`ignore_watch: "[/\\]./" is not a glob, and is ignored; put re: before a regular expression] <nil>`,
		`node_args: "-a", interpreter_args: "-b"`: `[a.json, line 1: app 1: ` +
			`interpreter_args is ignored, as it is another name for node_args; keep one of them] <nil>`,
	} {
		if got := declared(t, "a.json", `{script: "a.js", `+keys+`}`); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", keys, got, want)
		}
	}
}

func TestYAMLKeepsWhatIsWritten(t *testing.T) {
	t.Chdir(t.TempDir())
	got := declared(t, "a.yml", `---
x-shared: &shared
  port: 1
  time: True
apps:
  - port: 2
    <<: [*shared]
    script: a.js
    args:
    env: {V: 1.10, ZIP: 01234, DAY: 2024-01-02, on: no, 404: 1e3, MAP: {n: 3}}
---
`)
	want := `{"env":{"404":"1e3","DAY":"2024-01-02","MAP":"{\"n\":3}","V":"1.10",` +
		`"ZIP":"01234","on":"no"},"port":2,"time":true}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestValuesOfJavaScript(t *testing.T) {
	needNode(t)
	t.Chdir(t.TempDir())
	got := declared(t, "a.config.js",
		`module.exports = {script: 'a.js', max_restarts: Infinity,
			ignore_watch: [/\.log$/i], env: {A: undefined, B: 2n, C: NaN}}`)
	if want := `{"env":{"B":"2","C":"NaN"},"ignore_watch":["re:(?i)\\.log$"]}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestLimitsOfJavaScript(t *testing.T) {
	needNode(t)
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"module.exports = 'x'.repeat(2e7)":                                "is over 16M",
		"for (let i = 0; i < 99; i++) module.exports = [module.exports];": "a.config.js: values are nested",
	} {
		if _, err := loadAs(t, "a.config.js", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	defer func(usual time.Duration) { longestEvaluation = usual }(longestEvaluation)
	longestEvaluation = 200 * time.Millisecond
	if _, err := loadAs(t, "a.config.js", "for (;;);"); err == nil ||
		!strings.Contains(err.Error(), "has not finished after 200ms") {
		t.Error(err)
	}
}

func TestFaultsOfPM2Formats(t *testing.T) {
	t.Chdir(t.TempDir())
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	environments := "script: a.js\n"
	for i := range 300 {
		environments += fmt.Sprintf("env_%d: {}\n", i)
	}
	for i := range 20 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for _, c := range [][3]string{
		{
			"json", "{apps: [{script: 'a.js'}, {\nname: 'b', script: 'b.js',\nkillTimeout:\n'soon'}]}",
			`line 3: app "b": killTimeout: "soon" is not a duration`,
		},
		{"json", "{script: 'a.js'\nname: 'a'}", `line 2: a comma or a } should be before "name"`},
		{"json", "{apps: [\n{script: 'a.js'}", "line 2: the file ends where a comma or a ] should be"},
		{"json", "{script: 'a.js'}\n}", "line 2: the end of the file should be before"},
		{"json", "{\nscript: 'a.js\n}", "line 2: this text never ends"},
		{"json", "\n/* {}", "line 2: this comment never ends"},
		{
			"json", "{port: process.env.PORT}",
			`"process" is not a value; put text in quotes, and code in a .config.js file`,
		},
		{"json", "{port: 1/0}", "not a number"},
		{"json", "{port: 010}", "octal"},
		{"json", "{script: `${x}`}", "is code"},
		{"json", "{script: 'a.js', watch_options: 'poll'}", "watch_options: it must be a table"},
		{"json", "{apps: ['a.js']}", "line 1: app 1: it must be a table"},
		{"json", "{deploy: {live: {env: 'A=1'}}}", "deploy.live.env: it must be a table"},
		{"json", "{deploy: {}}", "declares no app"},
		{"json", "// nothing", "declares no app"},
		{"json", strings.Repeat("[", 500_000), "line 1: values are nested"},
		{"json", strings.Repeat("-", 500_000), "line 1: values are nested"},
		{"yml", "apps:\n  - name: a\n    script: a.js\n    instances: true", `line 4: app "a": instances:`},
		{"yml", "apps:\n\t- script: a.js", "line 2: found character that cannot start any token; indent with spaces"},
		{"yml", "script: a.js\nscript: b.js", "line 2: script is also on line 1"},
		{"yml", "script: a.js\n---\nscript: b.js", "line 2: a second document"},
		{"yml", "script: {{ path }}", "a key must be plain text"},
		{"yml", "&a [*a]", "values are nested"},
		{"yml", strings.Repeat("[", 500_000), "values are nested"},
		{"yml", environments, "an app may have 256 environments"},
		{"yml", laughs, "with its aliases written out"},
		{"yml", "", "declares no app"},
	} {
		if _, err := loadAs(t, "a."+c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.60q: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestPathsStartAtTheCallerExceptInTOML(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	if err := os.Mkdir("conf", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string][2]string{
		"conf/a.json": {`{script: "a.js", cwd: "web", env_live: {A: 1}}`, "web"},
		"conf/a.toml": {"[[apps]]\nscript = 'a.js'\ncwd = 'web'\n[apps.env_live]\nA = 1", "conf/web"},
	} {
		file, err := loadAs(t, name, c[0])
		if err != nil || file.Apps[0].Spec.Cwd != filepath.Join(folder, c[1]) ||
			!reflect.DeepEqual(file.Apps[0].Spec.Environments, ipc.Environments{"live": {"A": "1"}}) {
			t.Errorf("%s: %+v, %v", name, file, err)
		}
	}
}

func TestIs(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, c := range map[string]struct {
		text string
		want bool
	}{
		"apps.YML":          {"", true},
		"my apps.json":      {"", true},
		"web.config.cjs":    {"", true},
		"ecosystem.prod.js": {"", true},
		"pm2-staging.js":    {"const web = {script: 'a.js'}; module.exports = [web]", true},
		"fleet.mjs":         {"export default {\r\n/* all */ 'apps': []}", true},
		"pm2-exporter.js":   {"require('http').createServer().listen(9209)", false},
		"server.js":         {"// module.exports = {apps: []}\nmodule.exports = {app}", false},
		"config.js":         {"", false},
	} {
		if err := os.WriteFile(name, []byte(c.text), 0o600); err != nil || Is(name) != c.want {
			t.Errorf("%s: want %v (%v)", name, c.want, err)
		}
	}
	if Is("json-server db.json") {
		t.Error("a command line is taken for a file")
	}
}

// FuzzJSON holds the lenient parser to the strict one, wherever that takes the text.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -2.5e3, "\u00e9\n\/", null, true, {}]}`, "/* c */ {a: 'b', c: (1+2)*0x10, // d\n}", "[`a`, .5,]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := parseJSON(text)
		var want, got any
		brackets := strings.Count(text, "[") + strings.Count(text, "{")
		if json.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) || brackets >= deepestNesting {
			return
		}
		data, _ := json.Marshal(doc.root)
		if err != nil || json.Unmarshal(data, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	})
}
