package ipc

import "slices"

// Totals has one item for each index, and before them one for the proxy. It is
// the process that serves, with the CPU, memory and connections of those that
// start or drain beside it added to its own.
func (a App) Totals() (totals []Instance) {
	for _, i := range slices.Concat(a.Proxies, a.Instances) {
		if len(totals) == 0 || totals[len(totals)-1].Index != i.Index {
			totals = append(totals, i)
			continue
		}
		total := &totals[len(totals)-1]
		total.CPU += i.CPU
		total.Memory += i.Memory
		if total.Connections == nil {
			total.Connections = i.Connections
		} else if more := i.Connections; more != nil {
			total.Connections = &Connections{
				Open:   total.Connections.Open + more.Open,
				Queued: total.Connections.Queued + more.Queued,
			}
		}
	}
	return totals
}
