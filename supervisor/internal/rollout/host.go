package rollout

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/judge"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

// Host is all that one command needs of the world. A method that takes time suspends the command's task.
type Host interface {
	Observer
	// Read runs work that reads files, and touches no state.
	Read(work func() error) error
	// ReadCode returns the fingerprint of the code that is in a revision's folder now.
	ReadCode(*revision.Revision) (ipc.Code, error)
	// Save puts the app on disk as it is now, and Unsave takes it off for good.
	Save() error
	Unsave() error
	// Watch returns once no change to the revision's files can be missed.
	Watch(*revision.Revision) error
	// Build runs the revision's build, and resolves it anew.
	Build(*revision.Revision) (*revision.Revision, error)
	// Throttle waits until the machine has room for this app to start.
	Throttle() error
	// Inspect brings the findings of processes up to date.
	Inspect(model.Processes) error
	// ClosePorts returns once the addresses that no process uses are free.
	ClosePorts() error
	// OpenPorts returns once clients can reach a revision that is asleep, or it has been roused.
	// It fails for one whose files have gone.
	OpenPorts(*revision.Revision) error
	// Certify returns once a revision has its certificates.
	Certify(*revision.Revision) (warnings []string, _ error)
	// HasJob reports whether a process is working on a call.
	HasJob(*model.Process) bool
	// IsDependency reports whether another app depends on this one.
	IsDependency() bool
}

// Observer is what a reload needs to judge its newcomers.
type Observer interface {
	// Observe feeds a judge, on whose new side is the revision with that number. Nil ends that.
	Observe(j *judge.Judge, revision int)
	// Tally returns once the judge has the counts of these processes, or has waited for so long.
	Tally(of model.Processes, patience time.Duration) (allHeard bool, _ error)
	// Check runs a command line against a process, and returns its last lines.
	Check(p *model.Process, line string) ([]string, error)
	// LastLines are those of a process.
	LastLines(*model.Process) []string
}
