// Package slim hands memory back to the kernel when a process falls quiet.
// The daemon and the keeper idle for most of their lives, and Go would keep the heap of their busiest moment.
package slim

import (
	"runtime/debug"
	"time"
)

const quietAfter = 2 * time.Second

// WhenQuiet sets the collector's percentage to busy, and to quiet once work has paused.
// What it returns must be called whenever there is work.
func WhenQuiet(busy, quiet int) (working func()) {
	debug.SetGCPercent(busy)
	timer := time.AfterFunc(quietAfter, func() {
		debug.SetGCPercent(quiet)
		debug.FreeOSMemory()
		unmapProgram()
	})
	return func() {
		if !timer.Reset(quietAfter) {
			debug.SetGCPercent(busy)
		}
	}
}
