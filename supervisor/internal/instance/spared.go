package instance

import (
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/process/child"
)

// spareCallers keeps a script that the app has started from being stopped by the script's own command.
// It runs in the goroutine that tells the instance to leave, as the command may end before the actor's next turn.
func (i *Instance) spareCallers() { i.group.needs.Spawner.SpareCallers(i.key) }

// leaveScripts is for when all but the spared scripts have gone.
func (i *Instance) leaveScripts(ties *child.Ties) {
	if ties == nil {
		return
	}
	ties.Cut(i.group.Output(i.launch.Revision, i.launch.ID, i.launch.Index))
	told := map[int]bool{}
	for _, script := range i.child.Spared() {
		if first := script.First; !told[first.PID] {
			told[first.PID] = true
			i.report(events.Note("left %s (pid %d) running, as its own command stopped the app", first.Name, first.PID))
		}
	}
}
