package supervisor

import (
	"time"

	"gpm/ipc"
)

const longestRespite = time.Minute

// pace spaces out what gpm does by itself, and more so while that does not help.
type pace struct {
	next    time.Time
	respite time.Duration
}

func (p *pace) due(a *app) bool { return a.reached(p.next) }

func (p *pace) rest(a *app, interval time.Duration, backOff bool) {
	if p.respite = min(2*p.respite+interval, longestRespite); !backOff {
		p.respite = 0
	}
	p.next = a.now.Add(interval + p.respite)
	a.lookAgainAt(p.next)
}

// replaceUnasked reloads instances on gpm's own account, and so with the current revision.
func (a *app) replaceUnasked(slots []*slot, cause string, done func(error)) {
	a.enqueue(&task{unasked: true, progress: func(ipc.Progress) {}, done: done, body: func(t *task) error {
		return (&rollout{task: t, next: t.current(), count: t.Count, slots: slots, careful: true, cause: cause}).run()
	}})
}
