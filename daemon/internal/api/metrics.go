package api

import (
	"context"
	"io"
	"net/http"

	"gpm/daemon/internal/listener"
	"gpm/daemon/internal/metrics"
	"gpm/ipc"
)

const mostScrapers = 16

// addMetrics adds the routes of metrics, and opens their TCP listener, which has no other route.
func (a *api) addMetrics(control *http.ServeMux) {
	public := http.NewServeMux()
	a.handle(public, "GET /metrics", a.readMetrics)
	a.handle(public, "GET /v1/metrics", a.readMetrics)
	tcp := listener.Open(a.Home, listener.Service[struct{}]{
		Verb: "metrics", Noun: "metrics", MostClients: mostScrapers,
		Handler: func(struct{}) http.Handler { return public },
	})
	state := func() ipc.MetricsListener {
		s := tcp.State()
		return ipc.MetricsListener{Address: s.Address, Error: s.Error}
	}
	move := func(_ context.Context, to ipc.MetricsListener) (ipc.MetricsListener, error) {
		err := tcp.Move(to.Address, struct{}{})
		return state(), err
	}

	a.handle(control, "GET /v1/metrics", a.readMetrics)
	a.handle(control, "POST /v1/metrics/listener", exchange(a, move))
	a.handle(control, "GET /v1/metrics/listener", func(w http.ResponseWriter, _ *http.Request) error {
		return answer(w, state())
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
