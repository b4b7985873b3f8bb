package daemon

import (
	"net/http"
	"runtime/debug"
	"time"
)

const (
	// The collector is lazy while commands come, and hands all that it can back to the kernel once they have paused.
	busyGC, quietGC = 300, 100
	quietAfter      = 2 * time.Second
)

// trimWhenIdle wraps the API.
// A daemon idles for most of its life, and Go would keep the heap of its busiest moment for minutes.
func trimWhenIdle(api http.Handler) http.Handler {
	debug.SetGCPercent(busyGC)
	quiet := time.AfterFunc(quietAfter, func() {
		debug.SetGCPercent(quietGC)
		debug.FreeOSMemory()
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !quiet.Reset(quietAfter) {
			debug.SetGCPercent(busyGC)
		}
		defer quiet.Reset(quietAfter)
		api.ServeHTTP(w, r)
	})
}
