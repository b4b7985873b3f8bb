package supervisor

import (
	"maps"
	"math"
	"sync"
	"time"

	"gpm/supervisor/internal/proc"
)

const (
	// CPU time comes in ticks of 10 ms, so a shorter span would be mostly noise.
	shortestSpan = 250 * time.Millisecond
	longestSpan  = 30 * time.Second
)

// meter turns CPU time into a rate, over the span since it last looked.
type meter struct {
	mu      sync.Mutex
	samples map[proc.Root]sample
}

type sample struct {
	taken   time.Time
	used    time.Duration
	percent float64
}

func (m *meter) percent(root proc.Root, started time.Time, tree []proc.Process) float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	last, known := m.samples[root]
	if !known {
		last.taken = started
	}
	next := sample{taken: time.Now()}
	span := next.taken.Sub(last.taken)
	if span < shortestSpan {
		return last.percent
	}
	for _, member := range tree {
		next.used += member.CPUTime()
	}
	next.percent = math.Round(1000*max(next.used-last.used, 0).Seconds()/span.Seconds()) / 10
	if m.samples == nil {
		m.samples = map[proc.Root]sample{}
	}
	m.samples[root] = next
	return next.percent
}

// sampleRegularly keeps the span short while nobody asks, and drops the samples of processes that have gone.
func (s *Supervisor) sampleRegularly() {
	for began := range time.Tick(longestSpan) {
		if table, err := s.scanner.Scan(); err == nil {
			for _, a := range s.all() {
				for _, r := range a.view.Load().rows {
					if r.key != "" {
						s.meter.percent(r.root, r.Started, table.Tree(r.root))
					}
				}
			}
		}
		s.meter.mu.Lock()
		maps.DeleteFunc(s.meter.samples, func(_ proc.Root, old sample) bool { return began.Sub(old.taken) > shortestSpan })
		s.meter.mu.Unlock()
	}
}
