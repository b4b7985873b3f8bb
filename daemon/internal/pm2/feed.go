package pm2

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"gpm/daemon/internal/pm2/axon"
	"gpm/ipc"
	"gpm/ipc/jlist"
	"gpm/logs"
)

// feed tells one subscriber what happens, in PM2's words.
type feed struct {
	*server
	client *peer

	mu    sync.Mutex
	known map[string][]identity // by app and index, as last seen; they outlast a deletion
}

// identity is an instance's pm2_env.
type identity = object

func (f *feed) publish(topic string, at time.Time, packet object) error {
	packet["at"] = at.UnixMilli()
	return f.client.send(axon.String(topic), axon.JSON(packet))
}

// identify looks at the app again if asked to, or if it does not know the instance.
func (f *feed) identify(app string, index int, afresh bool) identity {
	f.mu.Lock()
	defer f.mu.Unlock()
	if afresh || index >= len(f.known[app]) {
		apps, _ := f.apps.Apps([]string{app}, false) // It may have been deleted.
		apps = slices.DeleteFunc(apps, func(other ipc.App) bool { return other.Name != app })
		var now []identity
		for _, process := range jlist.Of(apps) {
			now = append(now, process.Env)
		}
		f.known[app] = append(now, f.known[app][min(len(now), len(f.known[app])):]...)
	}
	if index >= len(f.known[app]) {
		return identity{"name": app}
	}
	return f.known[app][index]
}

func (f *feed) brief(app string, index int) object {
	all := f.identify(app, index, false)
	return object{"name": app, "pm_id": all["pm_id"], "namespace": all["namespace"]}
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
	if line.Instance == logs.NoInstance {
		itself := object{"name": "PM2", "pm_id": "PM2"}
		return l.publish("log:PM2", line.Time, object{"data": line.App + ": " + text + "\n", "process": itself})
	} else if !line.Partial {
		text += "\n"
	}
	return l.publish("log:"+line.Stream, line.Time, object{"data": text, "process": l.brief(line.App, line.Instance)})
}

func (f *feed) followEvents(ctx context.Context, begun func()) {
	_ = f.apps.Events(ctx, nil, func(events []ipc.Event) error { // With no target, nothing is refused.
		begun()
		for i := range events {
			if err := f.tell(&events[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *feed) tell(e *ipc.Event) error {
	switch {
	case e.Type == ipc.EventDeleted:
		return f.deleted(e)
	case e.Instance == nil || *e.Instance == logs.NoInstance:
		return nil
	case e.Type == ipc.EventMessage:
		return f.message(e)
	case e.Type == ipc.EventCrash:
		return f.exception(e)
	case e.Type == ipc.EventSpawn:
		process := f.identify(e.App, *e.Instance, true)
		if process["restart_time"] == 0 && e.Revision == 1 {
			return f.happened(e, "start", true)
		}
		return f.happened(e, "restart", false)
	case e.Type == ipc.EventOnline:
		return f.happened(e, "online", false)
	case e.Type == ipc.EventDraining && e.Message == "replaced":
		return f.happened(e, "reload", true)
	case e.Type == ipc.EventExit && e.Exit.Stopped:
		return errors.Join(f.happened(e, "exit", false), f.happened(e, "stop", true))
	case e.Type == ipc.EventExit:
		return f.happened(e, "exit", false)
	case e.Type == ipc.EventCrashLoop:
		return f.happened(e, "restart overlimit", false)
	}
	return nil
}

func (f *feed) happened(e *ipc.Event, event string, manually bool) error {
	process := maps.Clone(f.identify(e.App, *e.Instance, e.Type != ipc.EventSpawn))
	if e.Exit != nil { // Its successor may run by now.
		process["exit_code"], process["status"] = e.Exit.Code, ipc.Stopped
	}
	return f.publish("process:event", e.Time, object{"event": event, "manually": manually, "process": process})
}

func (f *feed) deleted(e *ipc.Event) (err error) {
	f.mu.Lock()
	gone := f.known[e.App]
	delete(f.known, e.App)
	if f.mu.Unlock(); len(gone) == 0 {
		gone = []identity{{"name": e.App}}
	}
	for _, process := range gone {
		packet := object{"event": "delete", "manually": true, "process": process}
		err = errors.Join(err, f.publish("process:event", e.Time, packet))
	}
	return err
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
