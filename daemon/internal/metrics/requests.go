package metrics

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"gpm/ipc"
)

// requests adds a counter for each instance, and one histogram for the app.
func (c *collector) requests(app ipc.App) {
	if len(app.RequestTotals) == 0 {
		return
	}
	within := make([]int, len(app.RequestTotals[0].Within))
	seconds := 0.0
	for _, totals := range app.RequestTotals {
		for _, class := range slices.Sorted(maps.Keys(totals.Classes)) {
			c.add("gpm_requests_total", "Requests that have ended, by the class of their status.",
				float64(totals.Classes[class]), "app", app.Name, "index", indexLabel(totals.Index), "class", class)
		}
		for i, n := range totals.Within {
			within[i] += n
		}
		seconds += totals.Seconds
	}
	add := func(suffix string, value float64, labels ...string) {
		const help = "Time from a request's arrival to the end of its answer."
		m := c.add("gpm_request_duration_seconds", help, value, append(labels, "app", app.Name)...)
		m.Type = "histogram"
		m.Samples[len(m.Samples)-1].Suffix = suffix
	}
	count := within[len(within)-1]
	for i, n := range within[:len(within)-1] {
		add("_bucket", float64(n), "le", strconv.FormatFloat(math.Exp2(float64(i))/1000, 'f', -1, 64))
	}
	add("_bucket", float64(count), "le", "+Inf")
	add("_sum", seconds)
	add("_count", float64(count))
}
