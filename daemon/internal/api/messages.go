package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"gpm/ipc"
)

const mostConcurrency = 1024

// exchange makes a route that reads one JSON body and answers with another.
func exchange[In, Out any](a *api, do func(context.Context, In) (Out, error)) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		var in In
		if err := a.decode(w, r, &in); err != nil {
			return err
		}
		out, err := do(r.Context(), in)
		if err != nil {
			return err
		}
		return answer(w, out)
	}
}

func (a *api) readConfig(w http.ResponseWriter, r *http.Request) error {
	config, err := a.Apps.ConfigOf(r.URL.Query().Get("target"))
	if err != nil {
		return err
	}
	return answer(w, config)
}

func (a *api) readEvents(w http.ResponseWriter, r *http.Request) error {
	lines := newLines(w)
	err := a.Apps.Events(r.Context(), r.URL.Query()["target"], func(events []ipc.Event) error {
		for _, event := range events {
			if err := lines.Encode(event); err != nil {
				return err
			}
		}
		return lines.Flush()
	})
	if err == nil {
		a.endStream()
	}
	return err
}

// number reads a parameter that may be absent.
func number(values url.Values, name string, usual, least, most int) (int, error) {
	if !values.Has(name) {
		return usual, nil
	}
	n, err := strconv.Atoi(values.Get(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s: %q is not a whole number from %d to %d", name, values.Get(name), least, most)
	}
	return n, nil
}

func (a *api) runMap(w http.ResponseWriter, r *http.Request) error {
	lines := newLines(w)
	values := r.URL.Query()
	w.Header().Set("Connection", "close") // Part of the body may be left unread.
	query := ipc.MapQuery{Target: values.Get("target")}
	var faults [4]error
	faults[0] = lines.EnableFullDuplex()
	query.Concurrency, faults[1] = number(values, "concurrency", 1, 1, mostConcurrency)
	query.Retries, faults[2] = number(values, "retries", 2, 0, 1000)
	if values.Has("timeout") {
		faults[3] = query.Timeout.UnmarshalText([]byte(values.Get("timeout")))
	}
	if err := errors.Join(faults[:]...); err != nil {
		return err
	}
	run, err := a.Apps.Pool(query)
	if err != nil {
		return err
	}
	if err := run(r.Context(), r.Body, lines); err != nil {
		a.endStream()
		_ = lines.Result(ipc.JobResult{Error: ipc.Quote(err.Error())}) // A client that has gone cannot be told.
	}
	_ = lines.Flush()
	return nil
}
