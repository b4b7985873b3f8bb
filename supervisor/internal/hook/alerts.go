package hook

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/child"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/words"
)

const (
	alertInterval = time.Minute
	longestAlert  = 30 * time.Second
)

var alarming = [...]ipc.EventType{
	ipc.EventCrashLoop, ipc.EventUnhealthy, ipc.EventDeployFailed, ipc.EventJobFailed, ipc.EventRenewalFailed,
}

// Alerts runs an app's on_event at most once in alertInterval for each type, and always for the last of a burst.
// It is safe for concurrent use.
type Alerts struct {
	Site *child.Site
	// Current returns the app's revision, or nil once it is deleted.
	Current func() *revision.Revision

	mu    sync.Mutex
	types [len(alarming)]alert
}

type alert struct {
	waiting *ipc.Event // the latest that it has not been run for
	skipped int
	resting bool
}

// Raise does not wait.
func (a *Alerts) Raise(event ipc.Event) {
	i := slices.Index(alarming[:], event.Type)
	if i < 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	state := &a.types[i]
	if state.waiting != nil {
		state.skipped++
	}
	if state.waiting = &event; !state.resting {
		a.fire(state)
	}
}

func (a *Alerts) fire(state *alert) {
	pending, r := *state, a.Current()
	if *state = (alert{}); pending.waiting == nil || r == nil || r.Spec.OnEvent == "" {
		return
	}
	state.resting = true
	time.AfterFunc(alertInterval, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.fire(state)
	})
	go a.run(r, pending)
}

func (a *Alerts) run(r *revision.Revision, pending alert) {
	late := fmt.Errorf("it ran for %s", longestAlert)
	ctx, cancel := context.WithTimeoutCause(context.Background(), longestAlert, late)
	defer cancel()
	input, _ := json.Marshal(pending.waiting) // An event has nothing that JSON lacks.
	env := ipc.Env{"GPM_EVENT": string(pending.waiting.Type), "GPM_SKIPPED": strconv.Itoa(pending.skipped)}
	output, err := Hook{Revision: r, Line: r.Spec.OnEvent, Env: env, Input: append(input, '\n')}.Run(ctx, a.Site)
	if err != nil && a.Current() != nil {
		last := words.List(output[max(len(output)-1, 0):])
		a.Site.Log.Note(logs.NoInstance, fmt.Sprintf("on_event failed: %v %s", err, last))
	}
}
