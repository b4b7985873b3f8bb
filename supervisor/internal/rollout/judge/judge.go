// Package judge compares the requests of a new revision with the requests of the old revision, as the counts come in.
// The package works on plain data, with no I/O and no clock.
package judge

import (
	"slices"
	"sync"
	"time"

	"gpm/supervisor/internal/channel/requests"
)

// Side says whether requests went to the old revision or to the new revision.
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
	// These are the odds that reject a release.
	// During a step, each test rejects a good release at most once in oddsAtOnce.
	// When the step's time is up, oddsAtTheEnd is enough for errors.
	oddsAtOnce, oddsAtTheEnd = 1000, 100
	// Enough is how many requests a side needs before the judge draws any conclusion about that side.
	Enough = 20
	// A response is slow if it takes 1.5 times the old side's median or p95, plus slowFloor.
	slowFloor = 50 * time.Millisecond
	// The measured share of the traffic is taken over about this many recent requests.
	memory = 2000
)

// Judge collects the counts of both sides, and says whether the new side is worse. It is safe for concurrent use.
type Judge struct {
	// Sticky means that no client changes sides. So the failures of a client that failed before prove nothing.
	Sticky bool
	// WarmUp is how long new processes may be slow after their first response, as a JIT compiler is.
	// Slowness is a fault only if responses go on for a further third of that time.
	WarmUp time.Duration

	mu sync.Mutex
	// before has the old side's counts from before the reload.
	before requests.Counts
	sides  [2]requests.Counts
	// steered is the new side's share of the clients, from 0 to 1.
	steered float64
	// hadAll is set once the new side has had all the traffic.
	hadAll bool
	// doubted is set if the old side got traffic back after that, for a comparison.
	doubted bool
	// drawn counts the old side's requests in the last comparison.
	drawn int
	// recent counts each side's recent requests, to measure the share that the new side really gets.
	recent [2]float64

	errors, overdue   evidence
	slow              [2]slowness
	began, lastAnswer time.Time
	failing, slowing  alarm
}

// slowness counts the responses that take much longer than one of the old side's quantiles.
type slowness struct {
	evidence
	over, of [2]int
}

var quantiles = [...]float64{0.5, 0.95}

// Recall adds the requests that the old side answered just before the reload.
func (j *Judge) Recall(before *requests.Counts) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.before.Add(before)
}

// Steer tells the judge which percentage of the clients goes to the new side from now on.
func (j *Judge) Steer(percent int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.steered = float64(percent) / 100
	j.recent = [2]float64{}
	j.failing = 0
	j.slowing = 0
	j.hadAll = j.hadAll || percent == 100
	if percent < 100 {
		j.doubted = j.hadAll
		j.drawn = 0
	}
}

// Rewarm begins the warm-up again. Call it when new processes have joined the new side.
func (j *Judge) Rewarm() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.began = time.Time{}
	j.slow = [2]slowness{}
}

// Add counts one side's report.
func (j *Judge) Add(now time.Time, side Side, report *requests.Report) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if side == New && report.Total() > 0 {
		j.lastAnswer = now
		if j.began.IsZero() {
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
	// Keep-alive clients follow the steered share only roughly. Assuming the higher share avoids false rejections.
	measured := (j.recent[New] + Enough*j.steered) / (j.recent[Old] + j.recent[New] + Enough)
	share := min(max(measured, j.steered), 0.99)
	j.recent[side] += float64(counts.Total())
	if j.recent[Old]+j.recent[New] > memory {
		j.recent[Old], j.recent[New] = j.recent[Old]/2, j.recent[New]/2
	}
	if side == Old {
		j.drawn += counts.Total()
	}
	j.errors.add(side, j.relevantFailures(counts), share)
	j.overdue.add(side, counts.Overdue, share)
	for i := 0; warm && i < len(quantiles); i++ {
		if limit, known := j.slowLimit(quantiles[i]); known {
			s := &j.slow[i]
			over := counts.Over(limit)
			s.add(side, over, share)
			s.over[side] += over
			s.of[side] += counts.Total()
		}
	}
}

// relevantFailures counts the failures that may be the release's fault.
func (j *Judge) relevantFailures(counts *requests.Counts) int {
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

// watch checks a new side that has all the traffic. A rise that watch finds is only a reason to begin a comparison.
func (j *Judge) watch(counts *requests.Counts, warm bool) {
	old := j.old()
	usual := func(events int, least float64) float64 { return max(float64(events)/float64(old.Total()+1), least) }
	j.failing.add(j.relevantFailures(counts)+counts.Overdue, counts.Total(), usual(old.Failed(), 0.001))
	if limit, known := j.slowLimit(0.95); known && warm {
		j.slowing.add(counts.Over(limit), counts.Total(), usual(old.Over(limit), 0.02))
	}
}

// Suspects reports whether a new side with all the traffic does worse than the old side did.
func (j *Judge) Suspects() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failing.rings() || j.slowing.rings()
}

// Fault returns the fault that the counts so far prove, or None. It may be called after every report.
func (j *Judge) Fault() Fault { return j.fault(oddsAtOnce) }

// FinalFault is like Fault, but needs less evidence. Call it once, when a step's time is up.
// The statistical test needs many independent requests.
// There are few if the clients are few, keep long connections, or all wait for a response.
// So a clear contrast with a flawless old side is a fault too.
func (j *Judge) FinalFault() Fault {
	const several = 3
	old, fresh := j.Counts()
	j.mu.Lock()
	compared := !j.hadAll
	stillDoubted := j.doubted && j.drawn < Enough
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

// HasSeenEnough reports whether the new side has answered enough requests to be judged.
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
	case sustained && (j.slow[0].isProven() || j.slow[1].isProven()):
		return Slowness
	}
	return None
}

// isProven needs more than high odds, because one pause of the garbage collector makes several requests slow at once.
func (s *slowness) isProven() bool {
	const fewest, margin = 8, 0.05
	part := func(side Side) float64 { return float64(s.over[side]) / float64(max(s.of[side], 1)) }
	return s.over[New] >= fewest && part(New) >= 2*part(Old)+margin && s.odds() >= oddsAtOnce
}

// Counts returns the counts of both sides. The old side's counts include its requests from just before the reload.
func (j *Judge) Counts() (old, fresh *requests.Counts) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fresh = new(requests.Counts)
	fresh.Add(&j.sides[New])
	return j.old(), fresh
}
