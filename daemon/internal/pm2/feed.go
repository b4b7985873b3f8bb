package pm2

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"gpm/daemon/internal/pm2/axon"
	"gpm/ipc"
	"gpm/logs"
)

// feed tells one subscriber what happens, in PM2's words.
type feed struct {
	*server
	client *peer

	mu     sync.Mutex
	roster *roster
}

func (f *feed) publish(topic string, at time.Time, packet object) error {
	packet["at"] = at.UnixMilli()
	return f.client.send(axon.String(topic), axon.JSON(packet))
}

// brief is an instance in a packet that is no process:event.
func (f *feed) brief(app string, index int) object {
	m := f.roster.at(app, index)
	if m.env["namespace"] == nil && m.env["pm_id"] != nil { // Its output has come before its first event.
		f.roster.look(ipc.Event{Type: ipc.EventSpawn, App: app, Instance: &index})
	}
	return object{"name": app, "pm_id": m.env["pm_id"], "namespace": m.env["namespace"]}
}

func (f *feed) followLogs(ctx context.Context, begun func()) {
	isOutput := func(line logs.Line) bool { return line.Stream == logs.Out || line.Stream == logs.Err }
	query := logs.Query{AndLater: true, Follow: true, Selects: isOutput}
	_ = f.logs.Read(ctx, query, logFeed{f, begun}) // The client has gone.
}

type logFeed struct {
	*feed
	begun func()
}

func (l logFeed) Flush() error {
	l.begun()
	return nil
}

func (l logFeed) Line(line logs.Line) error {
	text := string(line.Text)
	if line.Stream == logs.Notices { // Every query selects those, which tell of lost lines.
		itself := object{"name": "PM2", "pm_id": "PM2"}
		return l.publish("log:PM2", line.Time, object{"data": line.App + ": " + text + "\n", "process": itself})
	} else if !line.Partial {
		text += "\n"
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.publish("log:"+line.Stream, line.Time, object{"data": text, "process": l.brief(line.App, line.Instance)})
}

// message has the type of one that has a type and data. gpm keeps metrics and actions to itself, as PM2 does.
func (f *feed) message(e *ipc.Event) error {
	var typed struct {
		Type string
		Data json.RawMessage
	}
	process := f.brief(e.App, *e.Instance)
	switch _ = json.Unmarshal(e.Data, &typed); { // It need not be an object.
	case typed.Type == "" || typed.Data == nil:
		return f.publish("process:msg", e.Time, object{"raw": e.Data, "process": process})
	case ipc.IsCustom(typed.Type):
		return nil
	}
	return f.publish(typed.Type, e.Time, object{"data": typed.Data, "process": process})
}

// exception is for a crash that has left a stack trace.
func (f *feed) exception(e *ipc.Event) error {
	story, _ := f.apps.Why(e.App) // Without it, there is no trace to tell of.
	at := slices.IndexFunc(story.Crashes, func(c ipc.Crashes) bool { return c.PID == e.PID && c.Runtime != "" })
	if at < 0 {
		return nil
	}
	crash := story.Crashes[at]
	name, message, named := strings.Cut(crash.Error, ": ")
	if !named {
		name, message = "Error", crash.Error
	}
	stack := crash.Trace[max(slices.Index(crash.Trace, crash.Error), 0):]
	data := object{"name": name, "message": message, "stack": strings.Join(stack, "\n")}
	return f.publish("process:exception", e.Time, object{"data": data, "process": f.brief(e.App, *e.Instance)})
}
