// Package events is what has happened to an app, and who is told of it.
package events

import (
	"errors"
	"fmt"

	"gpm/ipc"
)

// Notice is something to tell. One with a Type goes to the readers of events.
type Notice struct {
	ipc.Event
	Log      bool // it goes to the app's log
	Progress bool // it goes to the callers of the command that runs, if one does
	Warning  bool
}

func text(format string, args []any) ipc.Event {
	return ipc.Event{Message: fmt.Sprintf(format, args...)}
}

// ToLog is for the log.
func ToLog(format string, args ...any) Notice {
	return Notice{Event: text(format, args), Log: true}
}

// ToOperator is for the operator.
func ToOperator(format string, args ...any) Notice {
	return Notice{Event: text(format, args), Progress: true}
}

// ToBoth is for both.
func ToBoth(format string, args ...any) Notice {
	return Notice{Event: text(format, args), Log: true, Progress: true}
}

// Warning is for both, as a warning.
func Warning(format string, args ...any) Notice {
	return ToBoth(format, args...).AsWarning()
}

// Event is for the readers of events.
func Event(event ipc.Event) Notice { return Notice{Event: event} }

// LoggedEvent is for those and the log.
func LoggedEvent(kind ipc.EventType, format string, args ...any) Notice {
	n := ToLog(format, args...)
	n.Type = kind
	return n
}

// AsWarning marks the notice for the operator.
func (n Notice) AsWarning() Notice {
	n.Warning = true
	return n
}

// About names the instance.
func (n Notice) About(index int) Notice {
	n.Instance = &index
	return n
}

// From names the process too.
func (n Notice) From(index, pid, revision int) Notice {
	n.PID, n.Revision = pid, revision
	return n.About(index)
}

// Failure is an error as the API gives it.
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
