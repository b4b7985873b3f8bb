//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpm/ipc"
)

// wire is a connection to one of the daemon's sockets, with no client to tidy what is sent.
type wire struct {
	*net.UnixConn
	b     *box
	input *bufio.Reader
}

func (b *box) wire(conn net.Conn, err error) wire {
	b.Helper()
	b.must(err)
	b.Cleanup(func() { conn.Close() })
	b.must(conn.SetDeadline(time.Now().Add(patience)))
	local, _ := conn.(*net.UnixConn)
	return wire{local, b, bufio.NewReader(conn)}
}

// say does not wait, as a refusal may come before the daemon has read it all.
func (w wire) say(text string) wire {
	go func() { _, _ = io.WriteString(w, text) }()
	return w
}

func (w wire) answer() (int, string) {
	w.b.Helper()
	response, err := http.ReadResponse(w.input, nil)
	w.b.must(err)
	defer w.Close()
	body, _ := io.ReadAll(response.Body) // A refusal may end in a reset.
	return response.StatusCode, string(body)
}

func (w wire) line() string {
	w.b.Helper()
	line, err := w.input.ReadString('\n')
	w.b.must(err)
	return line
}

// dropsDescriptor sends one with the text, and waits until the daemon has no copy of it.
func (w wire) dropsDescriptor(text string) {
	w.b.Helper()
	reader, writer, err := os.Pipe()
	w.b.must(err)
	defer reader.Close()
	_, _, err = w.WriteMsgUnix([]byte(text), syscall.UnixRights(int(writer.Fd())), nil)
	writer.Close()
	w.b.must(err)
	w.b.must(reader.SetDeadline(time.Now().Add(patience)))
	_, err = io.ReadAll(reader)
	w.b.must(err)
}

func request(route, body string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: gpm\r\nContent-Length: %d\r\n\r\n%s", route, len(body), body)
}

func (b *box) callAPI(route, body string) (int, string) {
	b.Helper()
	return b.wire(ipc.Dial(b.home)).say(request(route, body)).answer()
}

// refusal wants a short Error that has the cause in it.
func (b *box) refusal(route, body, cause string) {
	b.Helper()
	status, text := b.callAPI(route, body)
	var refusal ipc.Error
	refused := (status == 400 || status == 404) && json.Unmarshal([]byte(text), &refusal) == nil
	if !refused || !strings.Contains(refusal.Message, cause) || len(text) > 16<<10 {
		b.Errorf("%.80s %.80s: want a refusal with %q, got %d and %d bytes: %.300s",
			route, body, cause, status, len(text), text)
	}
}

// bystander starts an app. The returned function checks that neither the app nor the daemon has changed.
func (b *box) bystander() (unharmed func()) {
	b.gpm("start", "sleep 1000", "--name", "app")
	state := func() string {
		return fmt.Sprint(b.gpm("ping"), b.pids(), b.describe("app").Revision, b.gpm("config", "get", "app"))
	}
	before := state()
	return func() {
		b.Helper()
		b.same(state(), before)
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestEveryRouteRefusesAMalformedBody(t *testing.T) {
	b := newBox(t)
	checkUnharmed := b.bystander()
	defer checkUnharmed()
	for route := range strings.FieldsSeq(`start restart reload rollback stop delete scale reset signal flush reloadLogs
		save resurrect update kill check config send call metrics/listener`) {
		for body, cause := range map[string]string{
			`{"targets":`:              "cannot read",
			"\xff\x00":                 "cannot read",
			`[]`:                       "cannot read",
			`{"targets":7,"target":7}`: "cannot read",
			`{"tragets":["app"]}`:      "tragets",
			`{} {}`:                    "one JSON value",
			`{}]`:                      "one JSON value",
			nested(100_000):            "nested",
		} {
			b.refusal("POST /v1/"+route, body, cause)
		}
	}
	b.refusal("POST /v1/stop", `{"targets":["`+strings.Repeat("x", 17<<20)+`"]}`, "over 16M")
	b.refusal("POST /v1/stop", `{"`+strings.Repeat("x", 1<<20)+`":1}`, "unknown field")
}

func TestRoutesRefuseWhatMakesNoSense(t *testing.T) {
	b := newBox(t)
	checkUnharmed := b.bystander()
	defer checkUnharmed()
	const valid = `"name":"new","script":"sleep 1000","cwd":"/"`
	for _, c := range [][3]string{
		{"start", `null`, "no target"},
		{"start", `{"apps":[null]}`, "script"},
		{"check", `{"apps":[{"spec":null}]}`, "script"},
		{"start", `{"apps":[{"spec":[]}]}`, "cannot read"},
		{"start", `{"apps":[{"spec":{` + valid + `,"args":[null]}}]}`, "args: item 1"},
		{"start", `{"apps":[{"spec":{` + valid + `,"instances":1e9}}]}`, "instances"},
		{"start", `{"apps":[{"spec":{` + valid + `,"config":{"a":` + nested(9995) + `}}}]}`, "nested"},
		{
			"start",
			`{"apps":[{}],"changes":{` + valid + `,"namespace":"a","instance_var":"I","listen_timeout":1,` +
				`"health_interval":10,"health_timeout":1,"health_failures":1}}`,
			"lacks its defaults",
		},
		{"reload", `{"targets":["app"],"changes":{"kill_timeout":-1}}`, "kill_timeout"},
		{"reload", `{"targets":["app"],"changes":{"port":-1}}`, "port"},
		{"reload", `{"targets":["app"],"changes":{"script":null}}`, "script"},
		{"reload", `{"targets":["app"],"changes":{"environments":{"a":null}}}`, "environments"},
		{"reload", `{"targets":["app"],"changes":{"cron_restart":"TZ="}}`, "cron_restart"},
		{"restart", `{"targets":["app"],"update_env":true,"shell":{"A":"\u0000"}}`, "NUL"},
		{"restart", `{"targets":["app"],"changes":{"env":{"A":"` + strings.Repeat("x", 8<<20) + `"}}}`, "file"},
		{"stop", `{"targets":[null]}`, "no app matches"},
		{"stop", `{"targets":["-1"]}`, "no app matches"},
		{"stop", `{"targets":["/(/"]}`, "not a pattern"},
		{"stop", `{"targets":["/` + strings.Repeat("a", 1<<20) + `/"]}`, "target"},
		{"stop", `{"targets":[` + strings.Repeat(`"/a/",`, 500_000) + `"app"]}`, "targets"},
		{"signal", `{"targets":["app"]}`, "signal"},
		{"signal", `{"targets":["app"],"signal":"-9"}`, "not a signal"},
		{"dance", `{}`, "no route"},
		{"update", `{"binary":"gpm"}`, "absolute"},
		{"config", `{"target":"app","set":{"a":` + nested(9997) + `}}`, "nested"},
		{"config", `{"target":"app","set":{"a":"` + strings.Repeat("x", 2<<20) + `"}}`, "1 MiB"},
		{"config", "{\"target\":\"app\",\"set\":{\"a\":\"\xff\"}}", "UTF-8"},
		{"send", `{"targets":["app"]}`, "not JSON"},
		{"send", `{"targets":["app"],"data":{"type":"gpm:drain"}}`, "gpm's own"},
		{"call", `{"targets":["app"],"data":1,"timeout":"-1s"}`, "not a duration"},
		{"metrics/listener", `{"address":"-1"}`, "not an address"},
		{"map?target=app&concurrency=-1", "1", "concurrency"},
		{"map?target=app&retries=x", "1", "retries"},
		{"map?target=app&timeout=-1", "1", "not a duration"},
		{"map", "1", "no app matches"},
	} {
		b.refusal("POST /v1/"+c[0], c[1], c[2])
	}
	for query, cause := range map[string]string{
		"lines=-2":                   "lines",
		"lines=99999999999999999999": "lines",
		"since=x":                    "since",
		"grep=(":                     "grep",
		"stream=nope":                "stream",
	} {
		b.refusal("GET /v1/logs?"+query, "", cause)
	}
	for _, route := range []string{"apps", "instances", "logs", "config"} { // A target that is dropped would mean all.
		b.refusal("GET /v1/"+route+"?target=%zz", "", "query")
		b.refusal("GET /v1/"+route+"?"+strings.Repeat("target=x&", 20_000), "", "query")
	}
	b.refusal("GET /v1/events?target=%1b", "", "no app matches")
	b.refusal("DELETE /v1/apps", "", "no route")
	for route, body := range map[string]string{"scale": `"count":"-9223372036854775808"`, "rollback": `"revision":-1`} {
		_, text := b.callAPI("POST /v1/"+route, `{"targets":["app"],`+body+`}`)
		b.has(text, `"ok":false`)
	}
}

func TestBrokenAndStalledClientsHoldUpNobody(t *testing.T) {
	b := newBox(t)
	checkUnharmed := b.bystander()
	defer checkUnharmed()
	b.wire(ipc.Dial(b.home))
	b.wire(ipc.Dial(b.home)).say("POST /v1/stop HTTP/1.1\r\nHost:")
	const head = "POST /v1/stop HTTP/1.1\r\nHost: gpm\r\nContent-Length: 99\r\n\r\n"
	stalled := b.wire(ipc.Dial(b.home)).say(head + `{"targets":["app"]}`)
	for text, want := range map[string]int{
		"\x00\xff\r\n\r\n": 400,
		"POST /v1/stop HTTP/1.1\r\nHost: gpm\r\nContent-Length: -1\r\n\r\n":                   400,
		"POST /v1/kill HTTP/1.1\r\nHost: gpm\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n":     400,
		"GET /v1/ping HTTP/1.1\r\nHost: gpm\r\nX: " + strings.Repeat("x", 2<<20) + "\r\n\r\n": 431,
	} {
		status, _ := b.wire(ipc.Dial(b.home)).say(text).answer()
		b.same(status, want)
	}
	b.wire(ipc.Dial(b.home)).dropsDescriptor(request("GET /v1/ping", ""))
	b.gpm("reset", "app")
	status, text := stalled.answer()
	b.same(status, 400)
	b.has(text, "did not arrive")
}

func TestMalformedLinesOfAChildHarmNothing(t *testing.T) {
	b := newBox(t)
	checkUnharmed := b.bystander()
	defer checkUnharmed()
	var path string
	b.until("the app has its channel", func() bool {
		path = field(strings.ReplaceAll(procFile(b.pids()[0], "environ"), "\x00", "\n"), "GPM_CHANNEL=")
		return path != ""
	})
	b.wire(net.Dial("unix", path)).say(`{"type":"stalls`)
	child, events := b.wire(net.Dial("unix", path)), b.stream("events")
	b.until("events are followed", func() bool {
		_, err := io.WriteString(child, `"hello"`+"\n")
		return err == nil && strings.Contains(events.String(), "hello")
	})
	for line, cause := range map[string]string{
		nested(10_000): "nested",
		"{\"type\":\"broadcast\",\"data\":\"\xff\"}":                     "UTF-8",
		`{"type":"gpm:listen","host":"127.0.0.1","port":-1}`:             "reserved",
		`{"type":"gpm:listen","host":"127.0.0.1","port":65536}`:          "reserved",
		`{"type":"gpm:listen"}`:                                          `"error":"E`,
		`{"type":"gpm:listen","path":"` + b.dir + `/missing/a.sock"}`:    `"error":"E`,
		`{"type":"gpm:listen","path":"` + b.dir + nested(100_000) + `"}`: `"error":"E`,
		`{"type":"gpm:ping","id":7}`:                                     `"id":7`,
	} {
		_, err := io.WriteString(child, line+"\n"+`{"type":"gpm:listen","id":1}`+"\n")
		b.must(err)
		if answer := child.line(); strings.Contains(answer, `"id":1,`) {
			b.Errorf("%.80s has no answer", line)
		} else {
			b.has(answer, cause)
			child.line()
		}
	}
	child.dropsDescriptor(`null
		{"type":null,"id":null}
		{"type":"reply","id":-1}
		{"type":"gpm:ack","id":99}
		{"type":"gpm:kept-alive","count":-9223372036854775808}
		{"type":"gpm:routed","version":-1,"busy":[null,-1]}
		{"type":"gpm:listening","socket":"1","pid":-1}
		{"type":"gpm:closed","socket":"1","pid":-1}
		{"type":"gpm:connection","socket":"1"}
		{"type":"gpm:unknown"}
		"the last"` + "\n")
	events.await("the last")
}
