package history

import (
	"slices"
	"time"

	"gpm/ipc"
)

// Load is what some processes do at one time.
type Load struct {
	Rate, Errors float32 // a second
	P50, P99     float32 // in milliseconds
	CPU, Memory  float32 // in percent of one core, and in bytes
}

// LoadOf sums processes up. Quantiles do not add, so P50 is their mean by rate, and P99 that of the slowest.
func LoadOf(processes []ipc.Instance) (sum Load) {
	for _, p := range processes {
		sum.CPU, sum.Memory = sum.CPU+float32(p.CPU), sum.Memory+float32(p.Memory)
		if r := p.Requests; r != nil {
			sum.addLatency(Load{Rate: float32(r.Rate), P50: float32(r.P50), P99: float32(r.P99)}, sum.Rate)
			sum.Rate, sum.Errors = sum.Rate+float32(r.Rate), sum.Errors+float32(r.ErrorRate)
		}
	}
	return sum
}

// Processes are all of an app's, its proxy included.
func Processes(app *ipc.App) []ipc.Instance { return slices.Concat(app.Proxies, app.Instances) }

// addLatency takes the weight that l has so far.
func (l *Load) addLatency(more Load, weight float32) {
	if more.Rate > 0 {
		l.P50, l.P99 = (l.P50*weight+more.P50*more.Rate)/(weight+more.Rate), max(l.P99, more.P99)
	}
}

// tally is an app's totals at one time.
type tally struct {
	at               time.Time
	answered, failed int
}

// advance returns the load since the last call. Its rates come from the totals, and so have the requests of
// a process that has gone meanwhile, such as one that crashed or a rejected canary.
func (t *tally) advance(app *ipc.App, now time.Time) Load {
	load, next := LoadOf(Processes(app)), tally{at: now}
	for _, totals := range app.RequestTotals {
		for _, count := range totals.Classes {
			next.answered += count
		}
		next.failed += totals.Classes["5xx"] + totals.Classes["broken"]
	}
	if seconds := float32(now.Sub(t.at).Seconds()); !t.at.IsZero() && next.answered > t.answered {
		load.Rate, load.Errors = float32(next.answered-t.answered)/seconds, float32(next.failed-t.failed)/seconds
	}
	*t = next
	return load
}
