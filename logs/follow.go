package logs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// longestBacklog is how many bytes a follower may fall behind before it misses lines.
const longestBacklog = 8 << 20

// Query selects lines.
type Query struct {
	Apps []string
	// AndLater follows every app, also those that are added later.
	AndLater bool
	Selects  func(Line) bool
	Lines    int       // how many lines of history; all if negative
	Since    time.Time // where history begins
	Until    time.Time // where history ends, unless zero
	Follow   bool
	// Matches, if set, keeps only the matching lines, with Before and After lines of the same app around each.
	// Only matching lines count towards Lines.
	Matches       func(Line) bool
	Before, After int
}

func (q *Query) counts(line Line) bool { return q.Matches == nil || q.Matches(line) }

// Reader receives lines. Flush is called whenever no more lines are ready.
type Reader interface {
	Line(Line) error
	Flush() error
}

// Read passes the last lines that q selects to the reader, in order of time.
// With q.Follow, it then passes new lines until ctx ends.
func (s *Store) Read(ctx context.Context, q Query, to Reader) error {
	f := &follower{query: q, arrived: make(chan struct{}, 1)}
	if q.Matches != nil {
		to = &excerpter{Reader: to, query: &q, apps: map[string]*excerpt{}}
	}
	histories, err := s.begin(f)
	defer s.end(f)
	if err == nil {
		err = replay(histories, q, to.Line)
	}
	for _, h := range histories {
		h.close()
	}
	if err == nil {
		err = s.reportOutages(q, to)
	}
	for err == nil {
		err = to.Flush()
		if err != nil || !q.Follow {
			break
		}
		select {
		case <-ctx.Done(): // Deliver the last lines of a shutdown too.
			return errors.Join(f.deliver(to), to.Flush())
		case <-f.arrived:
			err = f.deliver(to)
		}
	}
	return err
}

// begin opens the histories and subscribes the follower under one lock, so that no line is missed or repeated.
func (s *Store) begin(f *follower) (histories []*history, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	archives := archivesIn(s.dir)
	for _, app := range f.query.Apps {
		h := &history{app: app}
		histories = append(histories, h)
		for _, path := range append(archives[s.Path(app)], s.Path(app)) {
			if err := h.add(path); err != nil {
				return histories, err
			}
		}
	}
	if f.query.Follow {
		s.followers = append(s.followers, f)
	}
	return histories, nil
}

// reportOutages tells the reader about each log that cannot be written, as such a log cannot hold the warning itself.
func (s *Store) reportOutages(q Query, to Reader) error {
	for _, app := range q.Apps {
		s.registry.Lock()
		l := s.logs[app]
		s.registry.Unlock()
		if l == nil {
			continue
		}
		if lost, cause := l.Lost(); cause != nil {
			if err := to.Line(notice(app, "%d lines have been lost: %v", lost, cause)); err != nil {
				return err
			}
		}
	}
	return nil
}

func notice(app, format string, args ...any) Line {
	return Line{
		Time:     time.Now(),
		App:      app,
		Instance: NoInstance,
		Stream:   Notices,
		Text:     fmt.Appendf(nil, format, args...),
	}
}

func (s *Store) end(f *follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers = slices.DeleteFunc(s.followers, func(other *follower) bool { return other == f })
}

type follower struct {
	query   Query
	arrived chan struct{}

	mu      sync.Mutex
	backlog []chunk
	size    int
	missed  map[string]int
}

type chunk struct {
	app   string
	lines []byte
}

// offer queues lines for the follower, and never waits. Lines past the backlog's limit are only counted.
func (f *follower) offer(app string, lines []byte) {
	if !f.query.AndLater && !slices.Contains(f.query.Apps, app) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.size += len(lines)
	if f.size <= longestBacklog {
		f.backlog = append(f.backlog, chunk{app, bytes.Clone(lines)})
	} else {
		if f.missed == nil {
			f.missed = map[string]int{}
		}
		f.missed[app] += bytes.Count(lines, []byte{'\n'})
	}
	select {
	case f.arrived <- struct{}{}:
	default:
	}
}

func (f *follower) deliver(to Reader) error {
	f.mu.Lock()
	backlog := f.backlog
	missed := f.missed
	f.backlog = nil
	f.size = 0
	f.missed = nil
	f.mu.Unlock()

	for _, c := range backlog {
		for raw := range bytes.Lines(c.lines) {
			if line, _ := parse(c.app, raw[:len(raw)-1]); f.query.Selects(line) {
				if err := to.Line(line); err != nil {
					return err
				}
			}
		}
	}
	for app, count := range missed {
		missed := notice(app, "this reader fell behind and missed %d lines; the log has them", count)
		if err := to.Line(missed); err != nil {
			return err
		}
	}
	return nil
}
