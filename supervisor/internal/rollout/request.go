package rollout

import (
	"errors"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// ErrSettingsOfInstance refuses a change to less than a whole app.
var ErrSettingsOfInstance = errors.New("settings belong to the whole app; give its name in place of an instance's id")

// Cause is how a command has come to concern an app.
type Cause int

// The causes.
const (
	// Matched is a target that may stand for other apps too, such as all, or an instance's id.
	Matched Cause = iota
	// Named is a target that is the app's own name.
	Named
	// Declared is a script or an ecosystem file that declares an app which exists.
	Declared
	// Added is such a declaration of a new app.
	Added
	// Grouped is a rollback of several apps together.
	Grouped
	// Watched is a change to a file that gpm watches. No operator is waiting.
	Watched
)

// Besides keys, a command may set these.
const (
	// SetsAllKeys is an ecosystem file, which replaces every setting.
	SetsAllKeys = "the file"
	// SetsEnvironment is --env.
	SetsEnvironment = "--env"
	// SetsShell is --update-env.
	SetsShell = "--update-env"
)

// Flags are the operator's choices of how a deploy goes.
type Flags struct {
	AcceptPorts, WaitDrained, OnlyChanged bool
	// Guard has the keys of a guarded reload that hold for this reload alone.
	Guard ipc.Settings
}

// Request is what a start, restart, reload or rollback asks of one app.
type Request struct {
	Verb   ipc.Verb
	Target Target
	Cause  Cause
	// Sets names what the command sets: keys, and the constants above.
	Sets []string
	Flags
	// Revision is where a rollback goes. Zero is the previous revision.
	Revision int

	// Resolve makes the revision to deploy from the current one, or in a rollback from the earlier one.
	Resolve func(*revision.Revision) (*revision.Revision, error)
	// Rejected says what becomes of a release that has been rejected. It is nil if the operator insists.
	Rejected *Rejected
}

// PlainStart is `gpm start APP`.
func (r *Runner) PlainStart() Request {
	files := r.host.Files()
	return Request{
		Verb:    ipc.Start,
		Resolve: func(last *revision.Revision) (*revision.Revision, error) { return files.Resolve(last.Source) },
		Rejected: &Rejected{
			Stay: func(last, _ *revision.Revision) (*revision.Revision, error) { return files.ResolveAgain(last) },
		},
	}
}

func (q *Request) declares() bool { return q.Cause == Declared || q.Cause == Added }

func (q *Request) byOperator() bool { return q.Cause != Watched }

// changes reports whether the request brings settings or variables.
func (q *Request) changes() bool { return q.declares() || len(q.Sets) > 0 }

func (q *Request) sets(name string) bool { return slices.Contains(q.Sets, name) }

func (q *Request) setsCount() bool { return q.sets("instances") || q.sets(SetsAllKeys) }

func (q *Request) script() script {
	switch {
	case q.Cause == Watched:
		return refresh
	case q.Verb == ipc.Restart:
		return restart
	case q.Verb == ipc.Rollback:
		return rollback
	}
	return reload
}
