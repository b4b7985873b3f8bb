package ipc

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
)

func TestAClientReadsTheAppsOfALaterDaemon(t *testing.T) {
	home := t.TempDir()
	daemon := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"name":"web","later_field":1,"spec":{"port":80,"later_key":true}}]`)
	}))
	daemon.Listener.Close()
	if err := WithShortPath(home, func(short string) (err error) {
		daemon.Listener, err = net.Listen("unix", filepath.Join(short, SocketName))
		return err
	}); err != nil {
		t.Fatal(err)
	}
	daemon.Start()
	defer daemon.Close()

	apps, err := NewClient(home).Apps(t.Context(), AppQuery{})
	if err != nil || len(apps) != 1 || apps[0].Name != "web" || apps[0].Spec.Port != 80 || !apps[0].Spec.Autorestart {
		t.Errorf("got %+v, %v", apps, err)
	}
}
