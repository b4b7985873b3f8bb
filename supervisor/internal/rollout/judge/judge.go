// Package judge compares the requests of a new revision with those of the old, as they come.
// It is plain data, with no I/O and no clock.
package judge

import (
	"slices"
	"sync"
	"time"

	"gpm/supervisor/internal/channel/requests"
)

// Side is whose requests they are.
type Side int

// The sides.
const (
	Old Side = iota
	New
)

// Fault is what a revision is rejected for.
type Fault int

// The faults.
const (
	None Fault = iota
	Errors
	Slowness
	Silence
)

const (
	// A good release is rejected for one cause at most once in oddsAtOnce. When the time is up, less is enough.
	oddsAtOnce, oddsAtTheEnd = 1000, 100
	// Enough is how many requests a side needs before anything is said of it.
	Enough = 20
	// An answer is slow if it takes half as long again as the old side's at some quantile, and slowFloor more.
	slowFloor = 50 * time.Millisecond
	// The measured share follows about this many requests.
	memory = 2000
)

// Judge is safe for concurrent use.
type Judge struct {
	// Sticky means that no client changes sides, so one that has always failed proves nothing.
	Sticky bool
	// WarmUp is how long a fresh JIT may be slow, from its first answer on. A third of it must then show slowness.
	WarmUp time.Duration

	mu      sync.Mutex
	before  requests.Counts // the old side's, before there was a new one
	sides   [2]requests.Counts
	steered float64
	hadAll  bool // the new side has had all the traffic
	doubted bool // and has then been compared
	drawn   int  // the old side's requests in the last comparison
	recent  [2]float64

	errors, overdue   evidence
	slow              [2]slowness
	began, lastAnswer time.Time
	failing, slowing  alarm
}

// slowness counts the answers that are well over one of the old side's quantiles.
type slowness struct {
	evidence
	over, of [2]int
}

var quantiles = [...]float64{0.5, 0.95}

// Recall gives it what the old side has answered just before.
func (j *Judge) Recall(before *requests.Counts) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.before.Add(before)
}

// Steer says which part of the clients goes to the new side from now on.
func (j *Judge) Steer(percent int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.steered, j.recent, j.failing, j.slowing = float64(percent)/100, [2]float64{}, 0, 0
	if j.hadAll = j.hadAll || percent == 100; percent < 100 {
		j.doubted, j.drawn = j.hadAll, 0
	}
}

// Rewarm is for when fresh processes have joined the new side.
func (j *Judge) Rewarm() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.began, j.slow = time.Time{}, [2]slowness{}
}

// Add takes a report.
func (j *Judge) Add(now time.Time, side Side, report *requests.Report) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if side == New && report.Total() > 0 {
		if j.lastAnswer = now; j.began.IsZero() {
			j.began = now
		}
	}
	warm := !j.began.IsZero() && now.Sub(j.began) >= j.WarmUp
	if j.steered == 1 && side == New {
		j.watch(&report.Counts, warm)
	} else if report.Drawn && j.steered > 0 && j.steered < 1 {
		j.compare(side, &report.Counts, warm)
	}
	j.sides[side].Add(&report.Counts)
}

func (j *Judge) compare(side Side, counts *requests.Counts, warm bool) {
	// Keep-alive clients follow the steered share only roughly. The higher of the two is the safe one.
	measured := (j.recent[New] + Enough*j.steered) / (j.recent[Old] + j.recent[New] + Enough)
	share := min(max(measured, j.steered), 0.99)
	if j.recent[side] += float64(counts.Total()); j.recent[Old]+j.recent[New] > memory {
		j.recent[Old], j.recent[New] = j.recent[Old]/2, j.recent[New]/2
	}
	if side == Old {
		j.drawn += counts.Total()
	}
	j.errors.add(side, j.telling(counts), share)
	j.overdue.add(side, counts.Overdue, share)
	for i := 0; warm && i < len(quantiles); i++ {
		if limit, known := j.slowLimit(quantiles[i]); known {
			s, over := &j.slow[i], counts.Over(limit)
			s.add(side, over, share)
			s.over[side], s.of[side] = s.over[side]+over, s.of[side]+counts.Total()
		}
	}
}

// telling counts the failures that say something about the release.
func (j *Judge) telling(counts *requests.Counts) int {
	failed := counts.Failed()
	for _, f := range counts.Failures {
		same := func(old requests.Failure) bool { return old.Client == f.Client && old.Route == f.Route }
		if j.Sticky && slices.ContainsFunc(j.before.Failures, same) {
			failed -= f.Count
		}
	}
	return max(failed, 0)
}

func (j *Judge) old() *requests.Counts {
	var all requests.Counts
	all.Add(&j.before)
	all.Add(&j.sides[Old])
	return &all
}

func (j *Judge) slowLimit(q float64) (_ time.Duration, known bool) {
	old := &j.sides[Old]
	if old.Total() < j.before.Total() {
		old = &j.before
	}
	return old.Quantile(q)*3/2 + slowFloor, old.Total() >= Enough
}

// watch is for when there is no old side to compare with. What it finds is only a reason to compare.
func (j *Judge) watch(counts *requests.Counts, warm bool) {
	old := j.old()
	usual := func(events int, least float64) float64 { return max(float64(events)/float64(old.Total()+1), least) }
	j.failing.add(j.telling(counts)+counts.Overdue, counts.Total(), usual(old.Failed(), 0.001))
	if limit, known := j.slowLimit(0.95); known && warm {
		j.slowing.add(counts.Over(limit), counts.Total(), usual(old.Over(limit), 0.02))
	}
}

// Suspects reports whether a new side with all the traffic does worse than the old one did.
func (j *Judge) Suspects() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failing.rings() || j.slowing.rings()
}

// Fault may be asked after every report.
func (j *Judge) Fault() Fault { return j.fault(oddsAtOnce) }

// FinalFault may be asked once, when the time is up.
// Odds need draws, and there are few where clients are few, keep long connections, or all wait for an answer.
// So a plain contrast with a flawless old side is enough.
func (j *Judge) FinalFault() Fault {
	const several = 3
	old, fresh := j.Counts()
	j.mu.Lock()
	compared, stillDoubted := !j.hadAll, j.doubted && j.drawn < Enough
	j.mu.Unlock()
	allFailed := fresh.Failed() >= several && fresh.Failed() == fresh.Total()
	hangs := fresh.Overdue >= several && (fresh.Overdue > fresh.Total() || stillDoubted)
	switch {
	case old.Total() < Enough:
	case old.Failed() == 0 && (allFailed || compared && fresh.Failed() >= 2*Enough):
		return Errors
	case hangs && old.Overdue == 0 && old.Over(requests.Patience) == 0:
		return Silence
	}
	return j.fault(oddsAtTheEnd)
}

// HasSeenEnough reports whether the new side has.
func (j *Judge) HasSeenEnough() bool {
	_, fresh := j.Counts()
	return fresh.Total() >= Enough
}

func (j *Judge) fault(oddsOfErrors float64) Fault {
	j.mu.Lock()
	defer j.mu.Unlock()
	sustained := !j.began.IsZero() && j.lastAnswer.Sub(j.began) >= j.WarmUp*4/3
	switch {
	case j.errors.odds() >= oddsOfErrors:
		return Errors
	case j.overdue.odds() >= oddsAtOnce:
		return Silence
	case sustained && (j.slow[0].clear() || j.slow[1].clear()):
		return Slowness
	}
	return None
}

// clear asks for more than odds: one pause of the collector makes several requests slow at once.
func (s *slowness) clear() bool {
	const fewest, margin = 8, 0.05
	part := func(side Side) float64 { return float64(s.over[side]) / float64(max(s.of[side], 1)) }
	return s.over[New] >= fewest && part(New) >= 2*part(Old)+margin && s.odds() >= oddsAtOnce
}

// Counts returns those of the new side, and those of the old with what it has answered just before.
func (j *Judge) Counts() (old, fresh *requests.Counts) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fresh = new(requests.Counts)
	fresh.Add(&j.sides[New])
	return j.old(), fresh
}
