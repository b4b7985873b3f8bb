package daemon

import (
	"net/http"
	"runtime/debug"
	"time"
)

// freeMemoryWhenQuiet returns free memory to the kernel once requests have paused.
// A daemon idles for most of its life, and Go would keep the heap of its busiest moment.
func freeMemoryWhenQuiet(api http.Handler) http.Handler {
	const quietAfter = 2 * time.Second
	timer := time.AfterFunc(quietAfter, debug.FreeOSMemory)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		timer.Reset(quietAfter)
		defer timer.Reset(quietAfter)
		api.ServeHTTP(w, r)
	})
}
