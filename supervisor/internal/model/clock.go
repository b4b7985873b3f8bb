package model

import "time"

// Clock lasts for one pass.
type Clock struct {
	Now time.Time
	// Alarm is the earliest time that has been asked for, or zero.
	Alarm time.Time
}

// Reached reports whether the time has come, and if not, asks for a pass when it has.
func (c *Clock) Reached(t time.Time) bool {
	if !c.Now.Before(t) {
		return true
	}
	c.WakeAt(t)
	return false
}

// WakeAt asks for a pass by that time.
func (c *Clock) WakeAt(t time.Time) {
	if c.Alarm.IsZero() || t.Before(c.Alarm) {
		c.Alarm = t
	}
}
