// Package autoscale says how many instances a load needs. It is plain data, and reads no clock.
package autoscale

import (
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
)

// Interval is the time between two loads.
const Interval = time.Second

const (
	// The count grows when instances have been this busy, or clients have waited, for a window of loads.
	saturated, window = 0.75, 3
	// It shrinks when one fewer would be no busier than this. The gap between the two keeps it from flapping.
	calm = 0.5
	// An instance that is less busy than this does no work of its own, and needs no spare CPU to speak of.
	idle = 0.1
)

// Range is what the user allows.
type Range struct {
	Least, Most int
	// Patience is scale_down_after.
	Patience time.Duration
}

// Load is what all instances have done since the last. Usage is a sum, to which a saturated instance adds 1.
type Load struct {
	CPU, Loop float64
	Cores     float64  // in use
	Memory    ipc.Size // of the largest
	// Connections and Jobs wait for an instance, and InHand counts those of both that have one.
	Connections, Jobs, InHand int
	// Used is set if a client or a job has come.
	Used bool
	// Eager is set if the instances accept any number of connections, so that one waits only during a stall.
	Eager bool
	// Sleepless is set if gpm would not see the next client with no instance running.
	Sleepless bool
	Room      *Room // nil unless it was measured
}

func (l Load) waiting() int { return l.Connections + l.Jobs }

func (l Load) usage() float64 { return max(l.CPU, l.Loop) }

// Room is what the machine has to spare.
type Room struct {
	Cores  float64
	Memory ipc.Size
}

// Needs are the costly parts of a load, which are measured only when they matter.
type Needs struct{ InHand, Sleepless, Room bool }

// Decision keeps the count, with a Reason only if that falls short.
type Decision struct {
	Count  int
	Reason string
}

// Policy follows one app. The zero value is ready.
type Policy struct {
	recent []Load
	// demand is how many instances the load would saturate, smoothed.
	demand float64
	// capacity is how many clients an instance had in hand when it last made others wait while it was not busy.
	capacity          float64
	calmSince, usedAt time.Time
	// inUse is of the last load, and drowsy is set if the next may send it to sleep.
	inUse, drowsy, hasComplained bool
}

// Hold forgets the recent loads, as the instances are changing.
func (p *Policy) Hold() { *p = Policy{capacity: p.capacity, hasComplained: p.hasComplained} }

// Needs is for the next load.
func (p *Policy) Needs(r Range, count int) Needs {
	strained := func(l Load) bool { return l.waiting() > 0 || l.usage() >= calm*float64(count) }
	waited := len(p.recent) > 0 && p.recent[len(p.recent)-1].waiting() > 0
	return Needs{
		InHand:    waited || p.capacity > 0 && count > 1 || r.Least == 0 && count == 1 && (p.inUse || p.drowsy),
		Sleepless: r.Least == 0 && count == 1 && p.drowsy,
		Room:      count < r.Most && len(p.recent) >= window-1 && slices.ContainsFunc(p.recent, strained),
	}
}

// TakeLoad takes the next load. Hold must follow a change.
func (p *Policy) TakeLoad(now time.Time, r Range, count int, l Load) Decision {
	drowsy := p.drowsy
	p.note(now, r, count, l)
	if cause := p.saturation(count); cause != "" {
		p.calmSince = now
		return p.grow(r, count, cause)
	}
	switch rest := count - 1; {
	case rest >= max(r.Least, 1) && now.Sub(p.calmSince) >= r.Patience:
		const low = "for %s, the load has kept %.1f of them busy"
		return Decision{rest, fmt.Sprintf(low, r.Patience, p.demand)}
	case rest == 0 && r.Least == 0 && drowsy && !p.inUse && now.Sub(p.usedAt) >= r.Patience:
		return Decision{0, fmt.Sprintf("it has had no client for %s", r.Patience)}
	}
	return Decision{Count: count}
}

func (p *Policy) note(now time.Time, r Range, count int, l Load) {
	demand := l.usage()
	if l.waiting() == 0 && float64(l.InHand) > 1.25*p.capacity*float64(count) { // They can take more after all.
		p.capacity = 0
	} else if p.capacity > 0 {
		demand = max(demand, float64(l.InHand+l.waiting())/p.capacity)
	}
	demand = min(demand, float64(count))
	first := len(p.recent) == 0
	if weight := min(10*Interval.Seconds()/r.Patience.Seconds(), 1); first {
		p.demand = demand
	} else {
		p.demand += weight * (demand - p.demand)
	}
	if p.recent = append(p.recent, l); len(p.recent) > window {
		p.recent = slices.Delete(p.recent, 0, 1)
	}
	if first || p.demand > calm*float64(count-1) {
		p.calmSince = now
	}
	if p.inUse = first || l.Sleepless || l.Used || l.InHand+l.waiting() > 0 || l.usage() >= 2*idle; p.inUse {
		p.usedAt = now
	}
	p.drowsy = now.Sub(p.usedAt) >= r.Patience-2*Interval
	p.hasComplained = p.hasComplained && (p.demand > calm*float64(count) || l.waiting() > 0)
}

func (p *Policy) mean(of func(Load) float64) (sum float64) {
	for _, l := range p.recent {
		sum += of(l)
	}
	return sum / float64(len(p.recent))
}

// saturation says how the instances fall short, if they do.
func (p *Policy) saturation(count int) string {
	if len(p.recent) < window {
		return ""
	}
	n, last := float64(count), p.recent[window-1]
	if loop := p.mean(func(l Load) float64 { return l.Loop }) / n; loop >= saturated {
		return fmt.Sprintf("the event loop is %.0f%% busy", 100*loop)
	} else if cpu := p.mean(func(l Load) float64 { return l.CPU }) / n; cpu >= saturated {
		return fmt.Sprintf("each uses %.0f%% of its CPU", 100*cpu)
	} else if slices.ContainsFunc(p.recent, func(l Load) bool { return l.waiting() == 0 }) {
		return ""
	}
	if last.usage() < calm*n && (!last.Eager || last.Connections == 0) {
		p.capacity = max(float64(last.InHand)/n, 1)
	}
	if last.Connections == 0 {
		return "jobs wait for a worker"
	}
	return fmt.Sprintf("connections wait to be accepted, %d of them now", last.Connections)
}

func (p *Policy) grow(r Range, count int, cause string) Decision {
	last, cores := p.recent[window-1], p.mean(func(l Load) float64 { return l.Cores })/float64(count)
	var obstacle string
	switch room := last.Room; {
	case count >= r.Most:
		obstacle = "the range ends there"
	case room == nil:
		return Decision{Count: count}
	case cores >= idle && room.Cores < min(cores, 1)/5:
		obstacle = "the machine has no CPU left for another"
	case room.Memory < 2*last.Memory:
		obstacle = fmt.Sprintf("the machine has %s of memory left, and an instance uses %s", room.Memory, last.Memory)
	default:
		p.hasComplained = false
		return Decision{count + 1, cause}
	}
	if p.hasComplained {
		return Decision{Count: count}
	}
	p.hasComplained = true
	return Decision{count, cause + ", but " + obstacle}
}
