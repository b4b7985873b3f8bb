package api

import "net/http"

func (a *api) why(w http.ResponseWriter, r *http.Request) error {
	story, err := a.Apps.Why(r.URL.Query().Get("target"))
	if err != nil {
		return err
	}
	return answer(w, story)
}
