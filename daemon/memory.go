package daemon

import "net/http"

// The collector is lazy while commands come, and during an adoption.
const busyGC, quietGC = 300, 100

// noting calls working before and after each request.
func noting(working func(), api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		working()
		defer working()
		api.ServeHTTP(w, r)
	})
}
