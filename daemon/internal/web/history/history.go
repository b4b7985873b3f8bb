// Package history keeps the last hour and day of each app for the charts, in rings of a fixed size.
package history

import (
	"log"
	"maps"
	"sync"
	"time"

	"gpm/ipc"
)

// History is safe for concurrent use.
type History struct {
	mu      sync.Mutex
	apps    map[string]*rings
	file    file
	changed map[int]bool // the rows that the file lacks
	failing bool
}

// rings are those of one app.
type rings struct {
	created int64 // tells it from a deleted app of the same name; 0 until its first sample
	points  [rows]Point
	counted tally // at the last sample
}

// Open begins anew if the file cannot be read, as the apps matter more than their charts.
func Open(path string) *History {
	h := &History{file: file{path: path}, changed: map[int]bool{}}
	var err error
	if h.apps, err = h.file.read(); err != nil {
		log.Printf("daemon: cannot read %s: %v; the charts begin anew", path, err)
	}
	return h
}

// Points has one for each step of the span that ends now, oldest first. One without Samples is a gap.
func (h *History) Points(app string, span Span, now time.Time) []Point {
	h.mu.Lock()
	defer h.mu.Unlock()
	points, known := make([]Point, span.length()), h.apps[app]
	for i := range points {
		step := span.stepAt(now) - uint32(len(points)-1-i)
		if points[i].Step = step; known != nil && known.points[span.row(step)].Step == step {
			points[i] = known.points[span.row(step)]
		}
	}
	return points
}

// sample takes all the apps that there are, and forgets the rest.
func (h *History) sample(now time.Time, apps []ipc.App) {
	h.mu.Lock()
	defer h.mu.Unlock()
	listed := map[string]bool{}
	for i := range apps {
		app := &apps[i]
		if old := h.apps[app.Name]; old != nil && old.created != 0 && old.created != app.Created.UnixNano() {
			delete(h.apps, app.Name)
		}
		r := h.ringsOf(app.Name)
		load := r.counted.advance(app, now)
		h.update(r, now, func(p *Point) { p.add(load) })
		r.created, listed[app.Name] = app.Created.UnixNano(), true
	}
	maps.DeleteFunc(h.apps, func(name string, _ *rings) bool { return !listed[name] })
	h.save()
}

// mark leaves a new app to the next sample, so that starting many does not rewrite the file for each.
func (h *History) mark(events []ipc.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, event := range events {
		if isMarked(event) {
			h.update(h.ringsOf(event.App), event.Time, func(p *Point) { p.mark(event) })
		}
	}
	if len(h.changed) > 0 && h.file.fits(h.apps) {
		h.save()
	}
}

func (h *History) ringsOf(app string) *rings {
	if h.apps[app] == nil {
		h.apps[app] = new(rings)
	}
	return h.apps[app]
}

func (h *History) update(r *rings, at time.Time, change func(*Point)) {
	for _, span := range []Span{Hour, Day} {
		step := span.stepAt(at)
		p := &r.points[span.row(step)]
		if p.Step != step {
			*p = Point{Step: step}
		}
		change(p)
		h.changed[span.row(step)] = true
	}
}

// save logs the first of a run of failures. The charts go on from memory meanwhile.
func (h *History) save() {
	var err error
	if h.file.fits(h.apps) && !h.failing {
		err = h.file.writeRows(h.apps, maps.Keys(h.changed))
	} else {
		err = h.file.rewrite(h.apps)
	}
	if err != nil && !h.failing {
		log.Printf("daemon: cannot save the charts: %v; they last only as long as this daemon", err)
	}
	h.failing = err != nil
	clear(h.changed)
}
