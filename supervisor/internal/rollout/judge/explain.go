package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/events"
)

// Explain gives the evidence for a fault.
func (j *Judge) Explain(fault Fault) string {
	old, fresh := j.Counts()
	switch fault {
	case Slowness:
		return fmt.Sprintf("it is slower: %s over %s, against %s over %d before",
			times(fresh), events.Plural(fresh.Total(), "request"), times(old), old.Total())
	case Silence:
		return fmt.Sprintf("it leaves requests unanswered: %d for over %s, with %d answered, against %d with %d before",
			fresh.Overdue, requests.Patience, fresh.Total(), old.Overdue, old.Total())
	}
	return "it fails more requests: " + j.Summary()
}

// Summary describes the failures on each side, and the routes that fail most on the new side.
func (j *Judge) Summary() string {
	old, fresh := j.Counts()
	text := fmt.Sprintf("%d of %d failed, against %d of %d on the old revision",
		fresh.Failed(), fresh.Total(), old.Failed(), old.Total())
	if len(fresh.Failures) > 0 {
		text += "; failing: " + routes(fresh.Failures)
	}
	return text
}

// Jumped reports whether the new side has failed clearly more often than the old side. This is a hint, not a proof.
func (j *Judge) Jumped() bool {
	old, fresh := j.Counts()
	part := func(c *requests.Counts) float64 { return float64(c.Failed()) / float64(max(c.Total(), 1)) }
	return fresh.Failed() >= 3 && part(fresh) > 2*part(old)+0.01
}

func times(c *requests.Counts) string {
	at := func(q float64) time.Duration { return c.Quantile(q).Round(100 * time.Microsecond) }
	return fmt.Sprintf("p50 %s and p95 %s", at(0.5), at(0.95))
}

func routes(failures []requests.Failure) string {
	const most = 5
	counts := map[string]int{}
	for _, f := range failures {
		status := strconv.Itoa(f.Status)
		if f.Status == requests.Broken {
			status = "broken"
		}
		counts[f.Route+" "+status] += f.Count
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
	names = names[:min(len(names), most)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, counts[name])
	}
	return events.Join(names)
}
