package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"gpm/ipc"
)

const (
	alertInterval = time.Minute
	longestAlert  = 30 * time.Second
)

var alarming = [...]ipc.EventType{ipc.EventCrashLoop, ipc.EventUnhealthy, ipc.EventDeployFailed, ipc.EventJobFailed}

// alert is the state of on_event for one type of event.
type alert struct {
	waiting *ipc.Event // the latest that it has not been run for
	skipped int
	next    time.Time
}

func (a *app) raise(event ipc.Event) {
	if i := slices.Index(alarming[:], event.Type); i >= 0 && a.current().Spec.OnEvent != "" {
		if a.alerts[i].waiting != nil {
			a.alerts[i].skipped++
		}
		a.alerts[i].waiting = &event
	}
}

// runAlerts runs on_event at most once in alertInterval for each type, and always for the last of a burst.
func (a *app) runAlerts() {
	for i := range a.alerts {
		pending := a.alerts[i]
		if pending.waiting == nil || a.deleted || !a.reached(pending.next) {
			continue
		}
		a.alerts[i] = alert{next: a.now.Add(alertInterval)}
		r := a.current()
		go func() {
			ctx, cancel := context.WithTimeoutCause(context.Background(), longestAlert, fmt.Errorf("it ran for %s", longestAlert))
			defer cancel()
			input, _ := json.Marshal(pending.waiting) // An event has nothing that JSON lacks.
			env := ipc.Env{"GPM_EVENT": string(pending.waiting.Type), "GPM_SKIPPED": strconv.Itoa(pending.skipped)}
			if output, err := a.runErrand(ctx, r, r.Spec.OnEvent, env, append(input, '\n')); err != nil {
				a.events.Post(func() { a.noteOfApp("on_event failed: %v %s", err, list(output[max(len(output)-1, 0):])) })
			}
		}()
	}
}
