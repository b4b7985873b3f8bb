package view

import (
	"fmt"

	"gpm/ipc"
)

func requestsText(i ipc.Instance) string {
	r := i.Requests
	switch {
	case r == nil && i.Uncounted != "":
		return "not counted: " + i.Uncounted
	case r == nil:
		return ""
	case r.P50 == 0:
		return fmt.Sprintf("none lately; %d in all, with %d errors", r.Total, r.Errors)
	}
	return fmt.Sprintf("%s/s, %s errors/s, p50 %s ms, p99 %s ms; %d in all, with %d errors",
		figure(r.Rate), figure(r.ErrorRate), figure(r.P50), figure(r.P99), r.Total, r.Errors)
}

func loopText(loop *ipc.EventLoop) string {
	if loop == nil {
		return ""
	}
	return fmt.Sprintf("%.0f%% in use, delay up to %s ms", 100*loop.Use, figure(loop.Delay))
}

func trialText(trial *ipc.Trial) string {
	switch {
	case trial == nil:
		return ""
	case trial.Percent == 100:
		return fmt.Sprintf("revision %d is on probation", trial.Revision)
	case trial.Held:
		return fmt.Sprintf("revision %d has %d%% of the traffic, until promote or abort", trial.Revision, trial.Percent)
	}
	return fmt.Sprintf("revision %d has %d%% of the traffic", trial.Revision, trial.Percent)
}

// The dashboard's columns of requests.
const requestColumns = " %6s %5s %5s %5s %4s %5s"

var requestHeads = fmt.Sprintf(requestColumns, "req/s", "err/s", "p50", "p99", "loop", "delay")

func requestCells(i ipc.Instance) string {
	cells := []any{"-", "-", "-", "-", "-", "-"}
	if r := i.Requests; r != nil {
		copy(cells, []any{figure(r.Rate), figure(r.ErrorRate), figure(r.P50), figure(r.P99)})
	}
	if loop := i.EventLoop; loop != nil {
		copy(cells[4:], []any{fmt.Sprintf("%.0f%%", 100*loop.Use), figure(loop.Delay)})
	}
	return fmt.Sprintf(requestColumns, cells...)
}

// figure formats a number in at most five characters.
func figure(x float64) string {
	switch {
	case x >= 99_999:
		return fmt.Sprintf("%.0fk", min(x/1000, 9999))
	case x >= 10 || x == 0:
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.1f", x)
}
