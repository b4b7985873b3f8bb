package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"gpm/ipc"
	"gpm/logs"
)

func (a *api) readLogs(w http.ResponseWriter, r *http.Request) error {
	values := r.URL.Query()
	query := ipc.LogQuery{
		Targets: values["target"],
		Streams: values["stream"],
		Grep:    values.Get("grep"),
		Follow:  values.Get("follow") == "true",
	}
	var err error
	if query.Lines, err = number(values, "lines", ipc.DefaultLogLines, ipc.AllLogLines, math.MaxInt); err != nil {
		return err
	}
	for name, count := range map[string]*int{"before": &query.Before, "after": &query.After} {
		if *count, err = number(values, name, 0, 0, ipc.MaxLogContext); err != nil {
			return err
		}
	}
	for name, moment := range map[string]*time.Time{"since": &query.Since, "until": &query.Until} {
		if text := values.Get(name); text != "" && moment.UnmarshalText([]byte(text)) != nil {
			return fmt.Errorf("%s: %q is not a time such as 2026-01-31T09:15:00Z", name, text)
		}
	}
	for _, stream := range query.Streams {
		if stream != logs.Out && stream != logs.Err && stream != logs.Notes {
			return fmt.Errorf("stream: there is none called %q; choose out, err or gpm", stream)
		}
	}
	selection, err := selectLines(a.Logs, query, a.Apps.Indexes)
	if err != nil {
		return err
	}
	lines := newLines(w)
	reader := logReader{func(line ipc.LogLine) error { return lines.Encode(line) }, lines.Flush}
	if a.Logs.Read(r.Context(), selection, reader) != nil {
		panic(http.ErrAbortHandler) // The client must not take a failed read for the end of the log.
	}
	a.endStream()
	return nil
}

// flushLogs empties the targets' logs. With no target it also empties gpm's own log, and the logs of deleted apps.
func (a *api) flushLogs(w http.ResponseWriter, command *ipc.Command) error {
	if len(command.Targets) == 0 {
		if err := errors.Join(a.OwnLog.Flush(), flushAll(a.Logs)); err != nil {
			return err
		}
		command.Targets = []string{"all"}
	}
	return a.carryOut(w, 0, ipc.Flush, command)
}

func flushAll(store *logs.Store) (err error) {
	for _, app := range store.Apps() {
		err = errors.Join(err, store.Flush(app))
	}
	return err
}

// FlushLogs empties every log in home, for when no daemon runs.
func FlushLogs(home string) error { return flushAll(logs.NewStore(home, ipc.FileStem)) }

func (a *api) reopenLogs(w http.ResponseWriter) error {
	if err := a.Logs.Reopen(); err != nil {
		return err
	}
	return answer(w, ipc.Progress{Result: &ipc.Result{OK: true, Instances: []ipc.Instance{}}})
}

// ReadLogs reads the logs in home when no daemon runs. It does not wait for new lines.
func ReadLogs(ctx context.Context, home string, query ipc.LogQuery, each func(ipc.LogLine) error) error {
	store := logs.NewStore(home, ipc.FileStem)
	query.Follow = false
	selection, err := selectLines(store, query, func(targets []string) (map[string][]int, error) {
		indexes := map[string][]int{}
		for _, app := range store.Apps() {
			indexes[app] = nil
		}
		if targets[0] != "all" {
			return nil, &ipc.Error{
				Message: fmt.Sprintf("no app matches %q", targets[0]),
				Unknown: targets[0],
				Known:   store.Apps(),
			}
		}
		return indexes, nil
	})
	if err != nil {
		return err
	}
	return store.Read(ctx, selection, logReader{each, func() error { return nil }})
}

// selectLines resolves a query. The name of a deleted app selects the log that the app has left.
func selectLines(
	store *logs.Store, query ipc.LogQuery, resolve func([]string) (map[string][]int, error),
) (logs.Query, error) {
	pattern, err := regexp.Compile(query.Grep)
	if err != nil {
		return logs.Query{}, fmt.Errorf("grep: %w; put a backslash before a character that is meant as it is", err)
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
		}
		if err != nil {
			found = map[string][]int{target: nil}
		}
		for app, some := range found {
			whole[app] = whole[app] || some == nil
			indexes[app] = append(indexes[app], some...)
		}
	}
	all := slices.Contains(targets, "all")
	var matches func(logs.Line) bool
	if query.Grep != "" {
		matches = func(line logs.Line) bool { return pattern.Match(line.Text) }
	}
	return logs.Query{
		Apps:     slices.Sorted(maps.Keys(indexes)),
		AndLater: all,
		Lines:    query.Lines,
		Since:    query.Since,
		Until:    query.Until,
		Follow:   query.Follow && query.Until.IsZero(),
		Matches:  matches, Before: query.Before, After: query.After,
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
	sent := ipc.LogLine{
		Time:     line.Time,
		App:      line.App,
		Instance: line.Instance,
		Stream:   line.Stream,
		Partial:  line.Partial,
		Context:  line.Context,
		Apart:    line.Apart,
	}
	if utf8.Valid(line.Text) {
		sent.Text = string(line.Text)
	} else {
		sent.Bytes = line.Text
	}
	return r.each(sent)
}
