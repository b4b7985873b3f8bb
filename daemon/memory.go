package daemon

import "net/http"

// The collector is lazy while commands come, and during an adoption.
// A lazier one would scatter what lasts over pages that then cannot be given back.
const busyGC, quietGC = 150, 100

// noting calls working before and after each request.
func noting(working func(), api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		working()
		defer working()
		api.ServeHTTP(w, r)
	})
}
