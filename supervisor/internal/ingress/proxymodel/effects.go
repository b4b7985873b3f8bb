package proxymodel

import (
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/events"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// Effect is work for the caller of [Table.Step]. It is one of the types below.
type Effect any

// The effects on a proxy's process.
type (
	// Spawn starts the process as Account, or as the daemon's user if that is nil. Spawned or SpawnFailed answers.
	Spawn struct {
		Process *Process
		Account *revision.Account
	}
	// Retire records that the process is retired, and waits for its clients to leave.
	// Retired answers once the record is stored and the owner's sockets are steered, and Drained answers at the end.
	Retire struct {
		Process *Process
		By      time.Time
	}
	// Stop asks the process to exit, and kills the process at KillAt. Exited answers.
	Stop struct {
		Process *Process
		KillAt  time.Time
	}
	// Kill ends a process that was not ready in time. Exited answers.
	Kill struct{ Process *Process }
	// Release frees the socket and the record of a process that has exited. Released answers.
	Release struct{ Process *Process }
)

// The messages to a proxy. A message may be lost, as a proxy is told everything again when it attaches.
type (
	// SendRoute tells a proxy all about one app. Routing is nil for an app that has left. Routed answers.
	SendRoute struct {
		Process *Process
		App     string
		Version int
		Routing *channel.Routing
	}
	// SendServe tells a proxy to accept connections.
	SendServe struct{ Process *Process }
	// SendDrain tells a proxy to end its connections.
	SendDrain struct {
		Process  *Process
		By       time.Time
		Replaced bool
	}
)

// The effects on an app.
type (
	// Steer applies the app's last plan to its ports, together with the listeners that the app owns.
	Steer struct {
		App     *App
		Sockets Sockets
	}
	// CloseSocket closes the ports that the owner of a listener no longer uses. [App.SocketClosed] answers.
	CloseSocket struct {
		App     *App
		Address addr.Address
	}
	// Notify passes a notice to an app.
	Notify struct {
		App    *App
		Notice events.Notice
	}
	// ReportCrash tells an app that its proxy has crashed.
	ReportCrash struct {
		App      *App
		Incident ipc.Incident
	}
)
