// Package events has the notices that say what has happened to an app, and where each notice goes.
// It also has the helpers that word their messages.
package events

import (
	"errors"
	"fmt"

	"gpm/ipc"
)

// Notice is a message with its destinations. A notice that has a Type also goes to the readers of events.
type Notice struct {
	ipc.Event
	Log      bool // it goes to the app's log
	Progress bool // it goes to the operator who waits for the running command, if any
	Warning  bool
}

func text(format string, args []any) ipc.Event {
	return ipc.Event{Message: fmt.Sprintf(format, args...)}
}

// ToLog makes a notice for the app's log.
func ToLog(format string, args ...any) Notice {
	return Notice{Event: text(format, args), Log: true}
}

// ToOperator makes a notice for the operator who waits for the running command.
func ToOperator(format string, args ...any) Notice {
	return Notice{Event: text(format, args), Progress: true}
}

// ToBoth makes a notice for the app's log and for the operator.
func ToBoth(format string, args ...any) Notice {
	return Notice{Event: text(format, args), Log: true, Progress: true}
}

// Warning makes a warning for the app's log and for the operator.
func Warning(format string, args ...any) Notice {
	return ToBoth(format, args...).AsWarning()
}

// Event makes a notice for the readers of events.
func Event(event ipc.Event) Notice { return Notice{Event: event} }

// LoggedEvent makes a notice for the readers of events and for the app's log.
func LoggedEvent(kind ipc.EventType, format string, args ...any) Notice {
	n := ToLog(format, args...)
	n.Type = kind
	return n
}

// AsWarning has the operator see the notice as a warning.
func (n Notice) AsWarning() Notice {
	n.Warning = true
	return n
}

// About adds the index of the instance that the notice is about.
func (n Notice) About(index int) Notice {
	n.Instance = &index
	return n
}

// From adds the instance's index, and the pid and revision of its process.
func (n Notice) From(index, pid, revision int) Notice {
	n.PID, n.Revision = pid, revision
	return n.About(index)
}

// Failure converts an error to the form that the API returns. It returns nil for nil.
func Failure(app string, err error) *ipc.Error {
	if failure, known := errors.AsType[*ipc.Error](err); known || err == nil {
		return failure
	}
	failure := &ipc.Error{App: app, Message: err.Error()}
	if fault, inKey := errors.AsType[*ipc.KeyError](err); inKey {
		failure.Key = fault.Key
	}
	return failure
}
