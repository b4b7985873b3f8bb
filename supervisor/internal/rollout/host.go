package rollout

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/rollout/judge"
)

// Host is all that one command needs of the world. A method that takes time suspends the command's task.
type Host interface {
	Observer
	// Read runs work that reads files, and touches no state.
	Read(work func() error) error
	Files() Files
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
	// AwaitSteering returns once new connections follow the state as it is now, or else says why they do not.
	AwaitSteering() error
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

// Files is the machine's file system. Its methods block, so a script calls them within [Host.Read].
type Files interface {
	Resolve(revision.Source) (*revision.Revision, error)
	// ResolveAgain resolves a revision's release anew, wherever its link leads by now.
	ResolveAgain(*revision.Revision) (*revision.Revision, error)
	// LinkLeadsElsewhere returns where the link to a revision's release leads now, unless that is still the release.
	LinkLeadsElsewhere(*revision.Revision) string
	// Unenforced names the limits of a revision that this daemon cannot apply.
	Unenforced(*revision.Revision) []string
}
