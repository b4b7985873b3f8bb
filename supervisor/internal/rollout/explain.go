package rollout

import (
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/words"
)

// explain says what the new revision changes, and where that is less than its operator may expect.
func (r *rollout) explain(q *Request) {
	current, next := r.app.Revision(), r.next
	for _, line := range current.Moves(next) {
		r.app.Tell(events.Announce("%s", line))
	}
	for _, caveat := range next.Caveats {
		if q.Verb == ipc.Start || !slices.Contains(current.Caveats, caveat) {
			r.app.Tell(events.Warn("%s", caveat))
		}
	}
	if name := next.Environment; q.SetsEnv && name != "" && next.Spec.Environments[name] == nil {
		r.app.Tell(events.Say("it has no env_%s, so --env %s adds nothing", name, name).AsWarning())
	}
	if q.Verb == ipc.Rollback && next != current && next.Folder() == current.Folder() {
		const sameFolder = "revision %d ran from the same folder, %s: " +
			"its settings and variables come back, but code that was overwritten in place cannot"
		r.app.Tell(events.Say(sameFolder, next.Number, next.Folder()).AsWarning())
	}
}

func (r *rollout) headline(verb ipc.Verb) events.Notice {
	switch number := r.next.Number; {
	case !r.serves():
		instances := words.Plural(r.count, "instance")
		return events.Announce("starting %s of revision %d in %s mode", instances, number, r.next.Mode())
	case verb == ipc.Restart:
		return events.Announce("restarting as revision %d", number)
	case verb == ipc.Rollback:
		return events.Announce("rolling back to revision %d", number)
	default:
		return events.Announce("reloading to revision %d", number)
	}
}
