package ipc

import (
	"encoding/json"
	"time"
)

// EventType says what has happened.
type EventType string

// The types.
const (
	EventSpawn     EventType = "spawn"
	EventListening EventType = "listening"
	EventOnline    EventType = "online"
	EventDraining  EventType = "draining"
	EventExit      EventType = "exit"
	EventUnhealthy EventType = "unhealthy"
	EventCrashLoop EventType = "crash_loop"
	EventJobFailed EventType = "job_failed"

	EventCrash       EventType = "crash"  // any exit that nobody has asked for
	EventKilled      EventType = "killed" // by SIGKILL, at the end of kill_timeout
	EventMemoryLimit EventType = "memory_limit"
	EventJobOverran  EventType = "job_overran"
	EventJobOverdue  EventType = "job_overdue" // it has not succeeded for too long

	EventRenewalFailed EventType = "renewal_failed" // of a certificate

	EventStep         EventType = "step" // of a start, reload, scale or stop
	EventDeployed     EventType = "deployed"
	EventDeployFailed EventType = "deploy_failed"
	EventDeleted      EventType = "deleted"

	EventScaled    EventType = "scaled"    // within a range, with the reason
	EventSaturated EventType = "saturated" // and it cannot grow

	EventConfig  EventType = "config"
	EventMessage EventType = "message" // from a child
	EventMissed  EventType = "missed"  // this reader fell behind
)

// Event is an item of GET /v1/events.
type Event struct {
	Time     time.Time `json:"time"`
	Type     EventType `json:"type"`
	App      string    `json:"app,omitempty"`
	Instance *int      `json:"instance,omitempty"` // the index, if it is about one instance
	PID      int       `json:"pid,omitempty"`
	Revision int       `json:"revision,omitempty"`
	Message  string    `json:"message,omitempty"`
	Exit     *Exit     `json:"exit,omitempty"`
	// Error is the line of its output that says why a process has crashed, and Output its last lines.
	Error  string   `json:"error,omitempty"`
	Output []string `json:"output,omitempty"`
	// Data is a child's message.
	Data json.RawMessage `json:"data,omitempty"`
}
