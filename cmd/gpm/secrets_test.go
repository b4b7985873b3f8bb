//go:build linux

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// told is all that the commands which tell of trouble print.
func (b *box) told(app string) (text string) {
	for _, args := range [][]string{{"history", app}, {"why", app, "--all"}, {"describe", app}, {"report"}} {
		text += b.gpm(args...) + b.gpm(append(args, "--json")...)
	}
	return text
}

func TestACrashTellsNoSecret(t *testing.T) {
	b := newBox(t)
	posted := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- string(body)
	}))
	defer receiver.Close()
	b.write(".env", "DATABASE_URL=postgres://shop:hidden-1@db:54x32/shop\nSTRIPE=hidden2xK9q\nSTAGE=production\n")
	b.write("app.sh", `until test -e crash; do sleep 0.05; done; rm crash
		printf '%0193d %s\n%0493d %s\n' 0 "$STRIPE" 0 "$STRIPE"
		echo "$* $(cat "$GPM_CONFIG") redis://:hidden-5@cache"
		echo "Error: failed to deploy $STAGE at $DATABASE_URL"; exit 1`)
	b.env = append(b.env, "USER=deploy")
	b.gpm("hooks", "--on-event", "cat >> common.json")
	b.gpm("start", "app.sh", "--env-file", ".env", "--min-uptime", "1ms", "--webhook", receiver.URL,
		"--on-event", "cat >> own.json", "--", "--password", "hidden-3")
	b.gpm("config", "set", "app", "api_key", "hidden-4")
	events := b.stream("events", "--json")
	b.until("events are read", func() bool { return b.gpm("reset", "app") != "" && events.String() != "" })
	b.write("crash", "")

	const readable = "failed to deploy production at postgres://shop:‹DATABASE_URL›@db:54x32/shop"
	events.await(readable)
	b.until("the hooks have run", func() bool {
		isWhole := func(file string) bool { return strings.HasSuffix(b.read(file), "\n") }
		return len(posted) > 0 && isWhole("own.json") && isWhole("common.json")
	})
	b.has(b.logs(), "shop:hidden-1@db", "hidden-3", "hidden-4", "hidden-5")
	b.has(b.gpm("env", "app"), "STRIPE: hidden2xK9q")
	texts := []string{<-posted, b.read("own.json"), b.read("common.json"), events.String(), b.told("app")}

	b.gpm("delete", "app")
	stored, err := os.ReadFile(filepath.Join(b.home, "crashes", "app.json"))
	b.must(err)
	for _, text := range append(texts, string(stored), b.gpm("why", "app")) {
		b.has(text, readable)
		b.lacks(text, "hidde")
	}
}

func TestAFailedDeployTellsNoSecret(t *testing.T) {
	b := newBox(t)
	b.write("app.sh", `test -e broken && { echo "refused $API_TOKEN, as was hidden-1"; exit 1; }; exec sleep 1000`)
	b.write(".env", "API_TOKEN=hidden-1\n")
	b.gpm("start", "app.sh", "-i", "1", "--env-file", ".env", "--min-uptime", "300ms")

	b.write(".env", "API_TOKEN=hidden-2\n")
	said := b.refused("reload", "app", "--build", `printf '%0193d %s\n' 0 "$API_TOKEN"; false --token hidden-3`)
	b.has(said, "0 ‹API_TOKEN›", "false --token ‹build›")
	b.has(b.logs(), "0 hidden-2")

	b.write(".env", "API_TOKEN=hidden-4\n")
	const check = `echo "denied $API_TOKEN"; false --password=hidden-5`
	for _, flag := range []string{"--canary-check", "--health-check"} {
		failure := b.refused("reload", "app", flag, check, "--listen-timeout", "2s")
		b.has(failure, "denied ‹API_TOKEN›")
		said += failure
	}
	said += b.refused("reload", "app", "--health-check", "http://me:hidden-6@localhost:x/")

	b.write("broken", "")
	said += b.refused("reload", "app")
	b.has(said, "refused ‹API_TOKEN›, as was ‹API_TOKEN›")

	b.write("ecosystem.toml", "[[apps]]\nscript = 'app.sh'\nargs = ['--token', 'hidden-7']")
	said += b.gpm("check", "ecosystem.toml")
	b.has(said, `["--token","‹args›"]`)

	b.killDaemon()
	b.lacks(said+b.told("app"), "hidde")
}

func TestACommandLineIsMaskedAndStillRuns(t *testing.T) {
	b := newBox(t)
	b.env = append(b.env, "DB_PASSWORD=admin")
	b.write("admin.sh", "exec sleep 1000")
	b.gpm("start", "admin.sh", "-n", "file", "--min-uptime", "1ms")
	b.gpm("start", "admin.sh")
	b.online("file", 1)

	b.gpm("start", "true && sh admin.sh --token hidden-1", "-n", "line", "--min-uptime", "1ms")
	b.gpm("start", "sh admin.sh --token hidden-2", "-n", "words", "--min-uptime", "1ms")
	said := b.refused("start", "sleep 1000", "-n", "line")
	b.has(said, "--token ‹args›")
	b.lacks(said+b.told("line")+b.told("words"), "hidden")
	b.has(b.gpm("describe", "line", "--show-env"), "--token hidden-1")
}
