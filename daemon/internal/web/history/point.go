package history

import (
	"math"
	"time"

	"gpm/ipc"
)

// Point is one step of an app's history. Its fields, in this order, are the format on disk.
type Point struct {
	// Step is the number of steps since 1970.
	// It tells a current point from one that an earlier turn of the ring has left.
	Step uint32
	// Load has the peak of P99 and Memory, and the mean of the rest.
	Load
	Revision                            uint32 // the last that deployed in this step
	Samples, Deploys, Failures, Crashes uint8
}

func (p *Point) add(sample Load) {
	n := float32(p.Samples)
	mean := func(old, next float32) float32 { return (old*n + next) / (n + 1) }
	p.addLatency(sample, p.Rate*n)
	p.Rate = mean(p.Rate, sample.Rate)
	p.Errors = mean(p.Errors, sample.Errors)
	p.CPU = mean(p.CPU, sample.CPU)
	p.Memory = max(p.Memory, sample.Memory)
	count(&p.Samples)
}

func isMarked(event ipc.Event) bool {
	return event.Type == ipc.EventDeployed || event.Type == ipc.EventDeployFailed || event.Type == ipc.EventCrash
}

func (p *Point) mark(event ipc.Event) {
	switch event.Type {
	case ipc.EventDeployed:
		count(&p.Deploys)
		p.Revision = uint32(event.Revision)
	case ipc.EventDeployFailed:
		count(&p.Failures)
	case ipc.EventCrash:
		count(&p.Crashes)
	}
}

func count(n *uint8) { *n = min(*n, math.MaxUint8-1) + 1 }

// Span is one of an app's two rings.
type Span int

// The spans.
const (
	Hour Span = iota
	Day
)

const (
	hourRows, dayRows = 360, 288
	rows              = hourRows + dayRows
)

// Step returns the time that one point stands for. The hour's step equals the window of ipc.Requests.
func (s Span) Step() time.Duration { return [...]time.Duration{10 * time.Second, 5 * time.Minute}[s] }

// Start is when a point's step began.
func (s Span) Start(p Point) time.Time { return time.Unix(0, 0).Add(time.Duration(p.Step) * s.Step()) }

func (s Span) length() uint32 { return [...]uint32{hourRows, dayRows}[s] }

func (s Span) stepAt(t time.Time) uint32 { return uint32(t.UnixNano() / int64(s.Step())) }

func (s Span) row(step uint32) int { return int(s)*hourRows + int(step%s.length()) }
