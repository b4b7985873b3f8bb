package api

import (
	"io"
	"net/http"

	"gpm/daemon/internal/metrics"
	"gpm/ipc"
)

// addMetrics adds the routes of metrics, and opens their TCP listener, which has no other route.
func (a *api) addMetrics(control *http.ServeMux) {
	public := http.NewServeMux()
	a.handle(public, "GET /metrics", a.readMetrics)
	a.handle(public, "GET /v1/metrics", a.readMetrics)
	listener := metrics.Listen(a.Home, public)

	a.handle(control, "GET /v1/metrics", a.readMetrics)
	a.handle(control, "POST /v1/metrics/listener", exchange(a, listener.Move))
	a.handle(control, "GET /v1/metrics/listener", func(w http.ResponseWriter, _ *http.Request) error {
		return answer(w, listener.State())
	})
}

func (a *api) readMetrics(w http.ResponseWriter, r *http.Request) error {
	all, err := metrics.Gather(a.Version, func() ([]ipc.App, error) { return a.Apps.Apps(nil, true) })
	if err != nil {
		return err
	}
	if r.URL.Query().Get("format") == "json" {
		return answer(w, all)
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = io.WriteString(w, all.String()) // A client that has gone cannot be told.
	return nil
}
