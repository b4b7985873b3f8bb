// Package model is the state of one app, and every transition of it.
//
// It is plain data: it does no I/O, reads no clock and starts no goroutine. What happens to a process
// comes in as an [Event], and what must be done about it goes out as an [Effect]. Other packages read
// the fields, and change them only through methods. The JSON names are the stored format.
// Package store has that of the states in states.go.
package model

import (
	"maps"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/ipc/unknown"
	"gpm/supervisor/internal/model/fallback"
	"gpm/supervisor/internal/revision"
)

// App is what is wanted of an app, and what runs.
type App struct {
	Durable
	// Revisions holds the current one, those of the History, and those that a process still runs.
	Revisions map[int]*revision.Revision `json:"-"`
	Slots     Slots                      `json:"Slots"`
	Processes Processes                  `json:"-"` // oldest first
	Serial    int                        `json:"Serial"`
	NextRun   time.Time                  `json:"NextRun,omitzero"`
	// Overdue is when the lack of a success was last told.
	Overdue time.Time `json:"Overdue,omitzero"`
	// Unread names the watched files that have changed, until a reload has read them.
	Unread    string         `json:"Unread,omitempty"`
	Lifecycle Lifecycle      `json:"-"`
	Incidents []ipc.Incident `json:"Incidents,omitempty"`
	// Paused has the proxy hold its requests.
	Paused bool   `json:"Paused,omitempty"`
	Trial  *Trial `json:"Guard,omitempty"`

	Clock Clock `json:"-"`
	Outbox

	ids         *IDs
	incoming    *revision.Revision // while a rollout runs
	stopOptions ipc.Settings       // while a command runs that says how to stop
	reading     codeReading
}

// Durable is the part that is on disk too. Its maps and slices are replaced and never changed, as copies share them.
type Durable struct {
	// Unknown has the stored keys of the app and its slots that this binary has no field for. They are stored again.
	Unknown *unknown.Keys `json:"-"`

	Created time.Time `json:"Created"`
	Changed time.Time `json:"Changed"`
	// Current is what gpm starts by itself: the last revision that deployed, or the latest attempt until one is Proven.
	Current int                 `json:"Current"`
	Proven  bool                `json:"Proven"`
	Latest  int                 `json:"Latest"`
	History History             `json:"History"`
	Reloads map[ipc.Outcome]int `json:"Reloads,omitempty"`
	// Rejections is nil only in an app that was stored before gpm kept them.
	Rejections Rejections `json:"Rejections"`
	FirstStart FirstStart `json:"-"`
	// Count is how many of the Slots are committed. Any more belong to a rollout.
	Count       int             `json:"Count"`
	CountSource CountSource     `json:"-"`
	LastReload  ReloadEffect    `json:"-"`
	Fallbacks   fallback.Search `json:"Fallbacks,omitzero"`
	Configuration
	// Configured is when an operator last changed the config, and LastSuccess when a job last exited 0.
	Configured  time.Time `json:"Configured,omitzero"`
	LastSuccess time.Time `json:"LastSuccess,omitzero"`
	// Awaited is since when overdue_after has waited for a first success.
	Awaited time.Time `json:"Awaited,omitzero"`
}

// New returns an app with its first revision, of which nothing runs yet.
func New(first *revision.Revision, ids *IDs, now time.Time) *App {
	first.Number = 1
	a := &App{Revisions: map[int]*revision.Revision{1: first}, ids: ids}
	a.Created, a.Config.Data, a.Rejections = now, ipc.Values{}, Rejections{}
	a.Current, a.Latest, a.Count = 1, 1, first.Count
	if first.Spec.Autostart {
		a.FirstStart = StartDue
	}
	a.Grow(a.Count)
	a.commitConfig()
	return a
}

// Revision is the current one.
func (a *App) Revision() *revision.Revision { return a.Revisions[a.Current] }

// Name never changes: a rename makes another App.
func (a *App) Name() string { return a.Revision().Spec.Name }

// Deleted reports whether the app has ended.
func (a *App) Deleted() bool { return a.Lifecycle == Deleted }

// Reconcile does what follows from the state alone. It ends each pass.
func (a *App) Reconcile() {
	for _, s := range a.Slots {
		a.followWaking(s)
		a.fill(s)
	}
	a.reading.found = nil
	for _, p := range a.Processes {
		// One that starts may have no handler yet.
		if p.Revision.Spec.ConfigSignal != 0 && p.Serving() && p.ConfigSeen != a.Config.Version {
			p.ConfigSeen = a.Config.Version
			a.do(SignalConfig{p})
		}
	}
	a.followSiblings()
	a.followTrial()
	a.followJobs()
	maps.DeleteFunc(a.Revisions, func(number int, _ *revision.Revision) bool {
		recorded := slices.ContainsFunc(a.History, func(old ipc.Attempt) bool { return old.Revision == number })
		running := a.Processes.Any(func(p *Process) bool { return p.Number == number })
		return number != a.Current && !recorded && !running
	})
}
