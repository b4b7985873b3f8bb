package model

import (
	"math"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
)

const (
	firstBackoff   = 100 * time.Millisecond
	longestBackoff = 15 * time.Second
	// crashLoop is the number of unstable runs in a row that is worth an alert.
	crashLoop = 5
)

// Backoff says what follows a run that gpm did not end. Instances and proxies follow the same rule.
type Backoff struct {
	// Unstable counts the unstable runs in a row, with the run that has just ended.
	Unstable int
	// Delay is the wait before the next run.
	Delay time.Duration
	// GivesUp is set once max_restarts is reached.
	GivesUp bool
	// CrashLoop is set for one run in each series of unstable runs: the run that is worth an alert.
	CrashLoop bool
}

// BackoffAfter decides what follows a run. unstableBefore is the number of unstable runs in a row before this run.
func BackoffAfter(spec *ipc.Spec, unstableBefore int, wasStable bool) Backoff {
	unstable := unstableBefore + 1
	if wasStable {
		unstable = 0
	}
	givesUp := spec.MaxRestarts > 0 && unstable >= spec.MaxRestarts
	return Backoff{
		Unstable:  unstable,
		Delay:     restartDelay(spec, unstable),
		GivesUp:   givesUp,
		CrashLoop: unstable == crashLoop || givesUp && unstable == min(spec.MaxRestarts, crashLoop),
	}
}

// CrashLoopAlert is the notice to give if CrashLoop is set.
func (b Backoff) CrashLoopAlert(lastExit *ipc.Exit) events.Notice {
	message := "has had " + events.Plural(b.Unstable, "unstable run") + " in a row"
	return events.Event(ipc.Event{Type: ipc.EventCrashLoop, Exit: lastExit, Message: message})
}

func restartDelay(spec *ipc.Spec, unstable int) time.Duration {
	var backoff float64
	if spec.BackoffDelay > 0 {
		backoff = float64(spec.BackoffDelay) * math.Pow(1.5, float64(max(unstable-1, 0)))
	} else if unstable > 1 {
		backoff = float64(firstBackoff) * math.Pow(2, float64(unstable-2))
	}
	ceiling := max(longestBackoff, time.Duration(spec.BackoffDelay))
	delay := time.Duration(min(backoff, float64(ceiling))).Round(time.Millisecond)
	return max(delay, time.Duration(spec.RestartDelay))
}
