package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"unicode/utf8"

	"gpm/ipc"
	"gpm/logs"
)

func (a *api) readLogs(w http.ResponseWriter, r *http.Request) error {
	values := r.URL.Query()
	query := ipc.LogQuery{Targets: values["target"], Streams: values["stream"], Follow: values.Get("follow") == "true", Lines: ipc.DefaultLogLines}
	if values.Has("lines") {
		var err error
		if query.Lines, err = strconv.Atoi(values.Get("lines")); err != nil {
			return fmt.Errorf("lines: %q is not a whole number", values.Get("lines"))
		}
	}
	selection, err := selectLines(a.logs, query, a.apps.Indexes)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/jsonl")
	encoder := json.NewEncoder(w)
	reader := logReader{func(line ipc.LogLine) error { return encoder.Encode(line) }, http.NewResponseController(w).Flush}
	if a.logs.Read(r.Context(), selection, reader) != nil {
		panic(http.ErrAbortHandler) // The client must not take this for the end.
	}
	return nil
}

// ReadLogs does what the daemon of home would, for when none runs. It does not follow.
func ReadLogs(ctx context.Context, home string, query ipc.LogQuery, each func(ipc.LogLine) error) error {
	store := logs.NewStore(home)
	query.Follow = false
	selection, err := selectLines(store, query, func(targets []string) (map[string][]int, error) {
		indexes := map[string][]int{}
		for _, app := range store.Apps() {
			indexes[app] = nil
		}
		if targets[0] != "all" {
			return nil, &ipc.Error{Message: fmt.Sprintf("no app matches %q", targets[0]), Unknown: targets[0], Known: store.Apps()}
		}
		return indexes, nil
	})
	if err != nil {
		return err
	}
	return store.Read(ctx, selection, logReader{each, func() error { return nil }})
}

// selectLines lets the name of a deleted app stand for the log that it left.
func selectLines(store *logs.Store, query ipc.LogQuery, resolve func([]string) (map[string][]int, error)) (logs.Query, error) {
	if query.Lines < 0 {
		return logs.Query{}, errors.New("the number of lines cannot be negative")
	}
	targets := query.Targets
	if len(targets) == 0 {
		targets = []string{"all"}
	}
	whole, indexes := map[string]bool{}, map[string][]int{}
	for _, target := range targets {
		found, err := resolve([]string{target})
		if err != nil && !slices.Contains(store.Apps(), target) {
			return logs.Query{}, err
		} else if err != nil {
			found = map[string][]int{target: nil}
		}
		for app, some := range found {
			whole[app], indexes[app] = whole[app] || some == nil, append(indexes[app], some...)
		}
	}
	all := slices.Contains(targets, "all")
	return logs.Query{
		Apps: slices.Sorted(maps.Keys(indexes)), AndLater: all, Lines: query.Lines, Follow: query.Follow,
		Selects: func(line logs.Line) bool {
			return (all || whole[line.App] || slices.Contains(indexes[line.App], line.Instance)) &&
				(len(query.Streams) == 0 || slices.Contains(query.Streams, line.Stream))
		},
	}, nil
}

type logReader struct {
	each  func(ipc.LogLine) error
	flush func() error
}

func (r logReader) Flush() error { return r.flush() }

func (r logReader) Line(line logs.Line) error {
	sent := ipc.LogLine{Time: line.Time, App: line.App, Instance: line.Instance, Stream: line.Stream, Partial: line.Partial}
	if utf8.Valid(line.Text) {
		sent.Text = string(line.Text)
	} else {
		sent.Bytes = line.Text
	}
	return r.each(sent)
}
