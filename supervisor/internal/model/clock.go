package model

import "time"

// Clock stands in for the real clock, which the model never reads. The app's actor sets Now before each pass. During
// the pass, the model asks for the times at which it needs another pass, and the actor then sets a timer.
type Clock struct {
	Now time.Time
	// Alarm is the earliest time for which a pass has been requested, or zero.
	Alarm time.Time
}

// Reached reports whether the time t has come. If t is still ahead, Reached requests a pass at t.
func (c *Clock) Reached(t time.Time) bool {
	if !c.Now.Before(t) {
		return true
	}
	c.WakeAt(t)
	return false
}

// WakeAt requests a pass at the time t or earlier.
func (c *Clock) WakeAt(t time.Time) {
	if c.Alarm.IsZero() || t.Before(c.Alarm) {
		c.Alarm = t
	}
}
