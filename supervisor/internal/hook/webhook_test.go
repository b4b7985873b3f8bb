package hook

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gpm/ipc"
)

func TestRetriesBackOffAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, tried := time.Now(), 0
		err := retry(func() (bool, error) {
			tried++
			return true, errors.New("down")
		})
		if err == nil || tried != 5 || time.Since(began) != 85*time.Second {
			t.Errorf("%d tries in %s: %v", tried, time.Since(began), err)
		}
	})
}

func TestOnlyWhatMayPassIsTriedAgainAndNoErrorHasTheURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Query().Get("status"))
		w.Header().Set("Location", "/secret?status=200")
		w.WriteHeader(status)
	}))
	for status, want := range map[int]bool{204: false, 302: false, 404: false, 429: true, 503: true} {
		mayPass, err := post(t.Context(), server.URL+"/secret?status="+strconv.Itoa(status), ipc.Alert{})
		if mayPass != want || (err == nil) != (status == 204) {
			t.Errorf("%d: %t, %v", status, mayPass, err)
		}
	}
	server.Close()
	mayPass, err := post(t.Context(), server.URL+"/secret", ipc.Alert{})
	if !mayPass || strings.Contains(err.Error(), "secret") {
		t.Error(mayPass, err)
	}
}

func TestTheTextIsOneLineThatMentionsNobody(t *testing.T) {
	text := newAlert(ipc.Event{App: "a&b", Type: ipc.EventCrash, Message: "x\ny", Error: "<!channel>"}, 2).Text
	if !strings.HasPrefix(text, "a&amp;b on ") || !strings.Contains(text, "crash: x y: &lt;!channel&gt; (and 2 more") {
		t.Error(text)
	}
}
