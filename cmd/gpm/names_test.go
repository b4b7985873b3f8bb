//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"gpm/ipc"
)

// hostile would retitle a terminal, clear it, reverse its text and begin a line of its own.
const hostile = "x\x1b]0;title\a\u009b2J\u202e\r\nforged"

func (b *box) harmless(text string) {
	b.Helper()
	forged := strings.Contains(text, "\nforged") || strings.Contains(text, "] forged")
	unsafe := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
	if forged || strings.ContainsFunc(text, unsafe) {
		b.Errorf("a terminal would act on this: %q", text)
	}
}

func (b *box) filesIn(folder, pattern string) int {
	files, err := filepath.Glob(filepath.Join(b.home, folder, pattern))
	b.must(err)
	return len(files)
}

func TestOddNamesStayInTheHomeAndApart(t *testing.T) {
	b := newBox(t)
	names := []string{
		".", "..", "../../out", "a/b", "a%2Fb", "a%252Fb", ".hidden", "a.json", "a.json.previous", "pm2", "+1",
		`q"} 1 \`, "$(id) %n", "a type=err",
		strings.Repeat("n", 80), strings.Repeat("é", 40), strings.Repeat("%C3%A9", 13), "x" + strings.Repeat(" ", 79),
	}
	var apps []ipc.Settings
	for i, name := range names {
		apps = append(apps, ipc.Settings{
			"name":       name,
			"namespace":  name,
			"script":     fmt.Sprintf("echo line-%d-; exec sleep 1000", i),
			"min_uptime": 1,
		})
	}
	file, _ := json.Marshal(apps)
	b.write("apps.json", string(file))
	b.gpm("start", "apps.json")
	b.gpm("kill")
	b.gpm("resurrect")
	series := b.scrape()
	for i, name := range names {
		b.until(name+" has its own log", func() bool {
			return b.logs("--raw", name) == strings.Repeat(fmt.Sprintf("line-%d-\n", i), 2)
		})
		b.same(series[fmt.Sprintf(`gpm_app_instances{app=%q}`, name)], 1)
	}
	b.has(b.logs("--format", "a type=err"), ` app="a type=err" id=0 type=out `)
	b.same([]int{b.filesIn("state", "*.json"), b.filesIn("logs", "*.log"), b.filesIn("..", "*")},
		[]int{len(names), len(names), 2})
	b.gpm("delete", "..", "a/b")
	b.same(len(b.ls()), len(names)-2)
	b.gpm("delete", "all")
	b.same(b.filesIn("state", "*"), 0)
}

func TestLongestNamesLeaveRoomForEverySuffix(t *testing.T) {
	b := newBox(t)
	names := []string{strings.Repeat("é", 40), strings.Repeat("é", 30), "x" + strings.Repeat("/", 59) + "xx"}
	for _, name := range names {
		b.gpm("start", "seq 2000 >&2; exec sleep 1000", "--name", name, "--log-max-size", "4K",
			"--log-compress", "--error", "true", "--log-retain", "1")
		b.gpm("config", "set", name, "a", "1")
	}
	b.until("each log and copy has an archive", func() bool {
		return b.filesIn("logs", "*.gz") >= len(names) && b.filesIn("logs/pm2", "*.gz") >= len(names)
	})
	b.gpm("kill")
	files, _ := filepath.Glob(filepath.Join(b.home, "state", "*.json"))
	for _, file := range files {
		b.must(os.WriteFile(file, []byte("{"), 0o600))
	}
	b.has(b.refused("resurrect"), "its previous copy is in use")
	b.same([]int{b.filesIn("state", "*.corrupt-*"), len(b.ls())}, []int{len(names), len(names)})
}

func TestUnfitNamesAreRefused(t *testing.T) {
	b := newBox(t)
	checkUnharmed := b.bystander()
	defer checkUnharmed()
	for _, name := range []string{
		"all", "0", "007", "-x", "/etc/x", "/x/", hostile, "a\tb", "a\xff", strings.Repeat("n", 81),
		"x" + strings.Repeat("/", 79),
	} {
		for _, key := range []string{"name", "namespace"} {
			refusal := b.refused("start", "sleep 999", "--"+key+"="+name)
			if utf8.ValidString(name) {
				b.has(refusal, key+": ")
			} else {
				b.has(refusal, "--"+key, "UTF-8")
			}
			b.harmless(refusal)
		}
	}
	b.write("apps.json", `{"name": "a", "script": "sleep 999", "append_env_to_name": true}`)
	b.harmless(b.refused("start", "apps.json", "--env", hostile))
	b.harmless(b.refused("export", "kubernetes", "apps.json", "--image", "a", "--env", hostile))
	b.same(b.filesIn("state", "*.json"), 1)
}

func TestNoNameReachesATerminalAsAnEscape(t *testing.T) {
	b := newBox(t)
	file, _ := json.Marshal(ipc.Settings{
		"name":           "app",
		"script":         "sleep 1000",
		"env_" + hostile: ipc.Env{hostile: hostile},
		"config":         ipc.Env{hostile: hostile},
		hostile:          1,
	})
	b.write("apps.json", string(file))
	b.harmless(b.gpm("start", "apps.json"))
	events := b.stream("events")
	b.until("events are followed", func() bool {
		b.gpm("restart", "app")
		return events.String() != ""
	})
	for _, args := range [][]string{
		{"check", "apps.json", "--env", hostile}, {"reload", "apps.json", "--env", hostile},
		{"reload", "app", "--env", hostile + "2"},
		{"reload", "app", "--cwd", hostile},
		{"reload", "app", "--build", "false #" + strings.ReplaceAll(hostile, "\n", "")},
		{"config", "set", "app", hostile + "2", hostile}, {"config", "get", "app"}, {"config", "get", "app", hostile},
		{"config", "get", "app", hostile + "3"},
		{"ls"}, {"describe", "app", "--show-env"}, {"env", "app"}, {"history", "app"}, {"metrics"}, {"stop", hostile},
		{"stop", "/(" + hostile + "/"},
		{"export", "kubernetes", "apps.json", "--image", "a", "--env", hostile},
		{"logs", "--nostream", "--lines", "-1"},
	} {
		o := b.try(args...)
		b.lacks(o.err, "unknown flag", "usage:")
		b.harmless(fmt.Sprintf("%q: %s", args, o))
	}
	events.await("the config is now")
	b.harmless(events.String())
}
