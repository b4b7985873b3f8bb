package api

import (
	"net/http"

	"gpm/daemon/internal/web"
)

// addWeb adds the routes that turn the page on and off, and opens the page if the home has its address.
func (a *api) addWeb(control *http.ServeMux) {
	page := web.Open(web.Daemon{Version: a.Version, Home: a.Home, Apps: a.Apps, Logs: a.Logs})
	a.handle(control, "POST /v1/web", exchange(a, page.Change))
	a.handle(control, "GET /v1/web", func(w http.ResponseWriter, _ *http.Request) error {
		return answer(w, page.State())
	})
}
