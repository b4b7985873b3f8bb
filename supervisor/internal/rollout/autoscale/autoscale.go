// Package autoscale decides how many instances a load needs. It works on plain data, and reads no clock.
package autoscale

import (
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
)

// Interval is the time between two measurements of the load.
const Interval = time.Second

const (
	// The count grows when the instances have been as busy as saturated, or clients have waited, for window loads in a
	// row.
	saturated = 0.75
	window    = 3
	// The count shrinks when one instance fewer would be no busier than calm.
	// The gap between calm and saturated keeps the count from flapping.
	calm = 0.5
	// An instance that is less busy than idle counts as doing no work, and as needing no spare CPU.
	idle = 0.1
)

// Range is the numbers of instances that the user allows.
type Range struct {
	Least, Most int
	// Patience is scale_down_after.
	Patience time.Duration
}

// Load is what all instances have done since the last measurement.
type Load struct {
	// CPU and Loop are the use of the CPU and of the event loop. Each is a sum, to which a saturated instance adds 1.
	CPU, Loop float64
	// Cores is the number of cores in use.
	Cores float64
	// Memory is the memory of the largest instance.
	Memory ipc.Size
	// Connections and Calls count what waits for an instance. InHand counts the connections and calls being served.
	Connections, Calls, InHand int
	// Used is set if a client or a call has come.
	Used bool
	// Eager is set if the instances accept any number of connections, so that a connection waits only during a stall.
	Eager bool
	// Sleepless is set if the app must not sleep, because gpm would not notice the next client.
	Sleepless bool
	// Room is nil unless it was measured.
	Room *Room
}

func (l Load) waiting() int { return l.Connections + l.Calls }

func (l Load) usage() float64 { return max(l.CPU, l.Loop) }

// Room is what the machine has to spare.
type Room struct {
	Cores  float64
	Memory ipc.Size
}

// Needs are the costly parts of a load, which are measured only when they matter.
type Needs struct{ InHand, Sleepless, Room bool }

// Decision is the count that the app should have, and the reason for a change.
// If the count stays, Reason is empty or says why a saturated app cannot grow.
type Decision struct {
	Count  int
	Reason string
}

// Policy decides the count of one app. The zero value is ready to use.
type Policy struct {
	recent []Load
	// demand is how many instances the load would saturate, smoothed.
	demand float64
	// capacity is how many clients one instance can serve at once, or 0 if no limit is known.
	// It is measured when clients wait although the instances are not busy.
	capacity          float64
	calmSince, usedAt time.Time
	// inUse is set if the last load showed any use. maySleepSoon is set if the next load may put the app to sleep.
	// toldObstacle is set once a decision has said why the app cannot grow.
	inUse, maySleepSoon, toldObstacle bool
}

// Hold forgets the recent loads. Call it whenever the instances change.
func (p *Policy) Hold() { *p = Policy{capacity: p.capacity, toldObstacle: p.toldObstacle} }

// Needs says which costly parts the next load must include.
func (p *Policy) Needs(r Range, count int) Needs {
	strained := func(l Load) bool { return l.waiting() > 0 || l.usage() >= calm*float64(count) }
	waited := len(p.recent) > 0 && p.recent[len(p.recent)-1].waiting() > 0
	return Needs{
		InHand:    waited || p.capacity > 0 && count > 1 || r.Least == 0 && count == 1 && (p.inUse || p.maySleepSoon),
		Sleepless: r.Least == 0 && count == 1 && p.maySleepSoon,
		Room:      count < r.Most && len(p.recent) >= window-1 && slices.ContainsFunc(p.recent, strained),
	}
}

// TakeLoad decides on the next load. A caller that changes the count must then call Hold.
func (p *Policy) TakeLoad(now time.Time, r Range, count int, l Load) Decision {
	maySleepSoon := p.maySleepSoon
	p.note(now, r, count, l)
	if cause := p.saturation(count); cause != "" {
		p.calmSince = now
		return p.grow(r, count, cause)
	}
	switch rest := count - 1; {
	case rest >= max(r.Least, 1) && now.Sub(p.calmSince) >= r.Patience:
		const low = "for %s, the load has kept %.1f of them busy"
		return Decision{rest, fmt.Sprintf(low, r.Patience, p.demand)}
	case rest == 0 && r.Least == 0 && maySleepSoon && !p.inUse && now.Sub(p.usedAt) >= r.Patience:
		return Decision{0, fmt.Sprintf("it has had no client for %s", r.Patience)}
	}
	return Decision{Count: count}
}

func (p *Policy) note(now time.Time, r Range, count int, l Load) {
	demand := l.usage()
	// The instances serve more clients than the measured capacity, so that capacity was wrong.
	if l.waiting() == 0 && float64(l.InHand) > 1.25*p.capacity*float64(count) {
		p.capacity = 0
	} else if p.capacity > 0 {
		demand = max(demand, float64(l.InHand+l.waiting())/p.capacity)
	}
	demand = min(demand, float64(count))
	first := len(p.recent) == 0
	if first {
		p.demand = demand
	} else {
		weight := min(10*Interval.Seconds()/r.Patience.Seconds(), 1)
		p.demand += weight * (demand - p.demand)
	}
	p.recent = append(p.recent, l)
	if len(p.recent) > window {
		p.recent = slices.Delete(p.recent, 0, 1)
	}
	if first || p.demand > calm*float64(count-1) {
		p.calmSince = now
	}
	p.inUse = first || l.Sleepless || l.Used || l.InHand+l.waiting() > 0 || l.usage() >= 2*idle
	if p.inUse {
		p.usedAt = now
	}
	p.maySleepSoon = now.Sub(p.usedAt) >= r.Patience-2*Interval
	p.toldObstacle = p.toldObstacle && (p.demand > calm*float64(count) || l.waiting() > 0)
}

func (p *Policy) mean(of func(Load) float64) (sum float64) {
	for _, l := range p.recent {
		sum += of(l)
	}
	return sum / float64(len(p.recent))
}

// saturation describes how the instances are overloaded. It returns "" if they are not.
func (p *Policy) saturation(count int) string {
	if len(p.recent) < window {
		return ""
	}
	n := float64(count)
	last := p.recent[window-1]
	if loop := p.mean(func(l Load) float64 { return l.Loop }) / n; loop >= saturated {
		return fmt.Sprintf("the event loop is %.0f%% busy", 100*loop)
	}
	if cpu := p.mean(func(l Load) float64 { return l.CPU }) / n; cpu >= saturated {
		return fmt.Sprintf("each uses %.0f%% of its CPU", 100*cpu)
	}
	if slices.ContainsFunc(p.recent, func(l Load) bool { return l.waiting() == 0 }) {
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
	last := p.recent[window-1]
	cores := p.mean(func(l Load) float64 { return l.Cores }) / float64(count)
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
		p.toldObstacle = false
		return Decision{count + 1, cause}
	}
	if p.toldObstacle {
		return Decision{Count: count}
	}
	p.toldObstacle = true
	return Decision{count, cause + ", but " + obstacle}
}
