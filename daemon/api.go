package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor"
)

// masked stands for the value of a variable that was not asked for.
const masked = "***"

type api struct {
	apps *supervisor.Supervisor
	logs *logs.Store
	own  *logs.Own
}

// route may return an error only before it has written.
type route func(http.ResponseWriter, *http.Request) error

func (serve route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set(ipc.VersionHeader, Version)
	_, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil { // A target that was dropped would mean all.
		err = fmt.Errorf("cannot read the query: %w; escape each value, and send at most 10000", err)
	} else if err = serve(w, r); err == nil {
		return
	}
	refusal, known := errors.AsType[*ipc.Error](err)
	if !known {
		refusal = &ipc.Error{Message: err.Error()}
	}
	if refusal.Unknown != "" {
		w.WriteHeader(http.StatusNotFound)
	} else {
		w.WriteHeader(http.StatusBadRequest)
	}
	brief := *refusal
	brief.Message, brief.App, brief.Key = abridge(brief.Message), abridge(brief.App), abridge(brief.Key)
	_ = answer(w, brief)
}

// abridge drops the middle of a text that quotes a huge input, as the cause and the remedy are at its ends.
func abridge(text string) string {
	const kept = 2048
	if len(text) <= 2*kept {
		return text
	}
	return strings.ToValidUTF8(text[:kept]+"…"+text[len(text)-kept:], "")
}

func (a *api) routes(home string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/ping", route(a.ping))
	mux.Handle("GET /v1/apps", route(a.listApps))
	mux.Handle("GET /v1/instances", route(a.listInstances))
	mux.Handle("GET /v1/logs", route(a.readLogs))
	mux.Handle("POST /v1/flush", route(a.flushLogs))
	mux.Handle("POST /v1/reloadLogs", route(a.reopenLogs))
	mux.Handle("GET /v1/events", route(a.readEvents))
	mux.Handle("GET /v1/config", route(a.readConfig))
	mux.Handle("POST /v1/config", exchange(a.apps.Configure))
	mux.Handle("POST /v1/send", exchange(a.apps.Send))
	mux.Handle("POST /v1/call", exchange(a.apps.Call))
	mux.Handle("POST /v1/check", route(a.check))
	mux.Handle("POST /v1/update", route(a.update))
	mux.Handle("POST /v1/map", route(a.runJobs))
	a.serveMetrics(mux, home)
	for _, verb := range []ipc.Verb{
		ipc.Start, ipc.Restart, ipc.Reload, ipc.Rollback, ipc.Stop, ipc.Delete, ipc.Scale, ipc.Reset, ipc.SendSignal, ipc.Save, ipc.Resurrect, ipc.Kill,
	} {
		mux.Handle("POST /v1/"+string(verb), a.run(verb))
	}
	mux.Handle("/", route(func(_ http.ResponseWriter, r *http.Request) error {
		return &ipc.Error{Message: fmt.Sprintf("version %s has no route %s %s", Version, r.Method, r.URL.Path), Unknown: r.URL.Path}
	}))
	return mux
}

// answer returns nil, as a client that has gone cannot be told so.
func answer(w http.ResponseWriter, body any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body)
	return nil
}

func (a *api) ping(w http.ResponseWriter, _ *http.Request) error {
	return answer(w, ipc.Info{Version: Version, DaemonPID: os.Getpid(), KeeperPID: os.Getppid(), FailedUpdate: a.apps.FailedUpdate()})
}

func (a *api) listApps(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	apps, err := a.apps.Apps(query["target"], query.Get("connections") == "true")
	if err != nil {
		return err
	}
	if query.Get("env") != "true" {
		for i := range apps {
			apps[i].Env, apps[i].Spec.Env, apps[i].Spec.Config = mask(apps[i].Env), mask(apps[i].Spec.Env), nil
			environments := ipc.Environments{}
			for name, env := range apps[i].Spec.Environments {
				environments[name] = mask(env)
			}
			apps[i].Spec.Environments = environments
		}
	}
	return answer(w, apps)
}

func mask(env ipc.Env) ipc.Env {
	names := ipc.Env{}
	for name := range env {
		names[name] = masked
	}
	return names
}

func (a *api) listInstances(w http.ResponseWriter, r *http.Request) error {
	apps, err := a.apps.Apps(r.URL.Query()["target"], false)
	if err != nil {
		return err
	}
	instances := []ipc.Instance{}
	for _, app := range apps {
		instances = append(instances, app.Instances...)
	}
	return answer(w, instances)
}
