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
	Lines    int       // of history; all, if it is negative
	Since    time.Time // where history begins
	Until    time.Time // where it ends, unless that is zero
	Follow   bool
	// Matches, if set, narrows the lines down further, but for so many of an app's Before and After each.
	// Only those that match count as Lines.
	Matches       func(Line) bool
	Before, After int
}

func (q *Query) counts(line Line) bool { return q.Matches == nil || q.Matches(line) }

// Reader receives lines. Flush says that no more are at hand for now.
type Reader interface {
	Line(Line) error
	Flush() error
}

// Read passes on the last lines that q selects, by time, and then follows until ctx ends if q says so.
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
		if err = to.Flush(); err != nil || !q.Follow {
			break
		}
		select {
		case <-ctx.Done(): // A shutdown's last lines still count.
			return errors.Join(f.deliver(to), to.Flush())
		case <-f.arrived:
			err = f.deliver(to)
		}
	}
	return err
}

// begin subscribes at the very moment at which the histories end, so no line is missed or repeated.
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

// reportOutages says what a log that cannot be written cannot say itself.
func (s *Store) reportOutages(q Query, to Reader) error {
	for _, app := range q.Apps {
		s.registry.Lock()
		l := s.logs[app]
		if s.registry.Unlock(); l == nil {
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

// offer never waits for the follower.
func (f *follower) offer(app string, lines []byte) {
	if !f.query.AndLater && !slices.Contains(f.query.Apps, app) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size += len(lines); f.size <= longestBacklog {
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
	backlog, missed := f.backlog, f.missed
	f.backlog, f.size, f.missed = nil, 0, nil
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
