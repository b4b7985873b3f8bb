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

	mostIncidents, incidentLines, longestIncidentLine = 10, 5, 200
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

// noteIncident keeps an exit for describe, unless it is routine.
func (a *app) noteIncident(p *process, output []string) {
	routine := slices.Contains([]string{"replaced", "stopped", "scaled down", "cron_restart"}, p.Exit.Cause)
	if routine || p.isProxy() && p.Exit.Cause != "" || p.finished() && (p.revision.IsJob() || !p.revision.Spec.Autorestart) {
		return
	}
	incident := ipc.Incident{Exit: *p.Exit, Index: p.Index, PID: p.root.PID, Revision: p.Revision}
	for _, line := range output[max(len(output)-incidentLines, 0):] {
		incident.Output = append(incident.Output, line[:min(len(line), longestIncidentLine)])
	}
	a.Incidents = append(slices.Clone(a.Incidents[max(len(a.Incidents)-mostIncidents+1, 0):]), incident)
}
