package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/net/netutil"

	"gpm/ipc"
)

const (
	metricsName    = "metrics.json"
	metricsVersion = 1

	// Whoever reaches the port must not use up the descriptors that the apps need.
	mostScrapers = 16
	askTimeout   = 5 * time.Second
	replyTimeout = 30 * time.Second
	bindAgain    = 2 * time.Second
)

type metricsFile struct {
	Version int    `json:"version"`
	Address string `json:"address"`
}

// MetricsAddress reads [HOST:]PORT. Unlike an app's, a bare port is on loopback.
func MetricsAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	switch {
	case err != nil:
		host, port = "127.0.0.1", text
	case strings.EqualFold(host, "localhost"):
		host = "127.0.0.1"
	case host == "":
		host = "0.0.0.0"
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || address.Port() == 0 {
		return "", fmt.Errorf("%q is not an address; write 9209 for loopback, 10.0.0.5:9209 for one interface, or 0.0.0.0:9209 for all", text)
	}
	return address.String(), nil
}

// metricsListener serves metrics, and nothing else, on the TCP address that the home remembers.
type metricsListener struct {
	path    string
	handler http.Handler

	mu    sync.Mutex
	state ipc.MetricsListener
	close func() // of the server, or of the wait to bind again
}

// serveMetrics adds the routes of metrics, and listens where an earlier daemon was told to.
func (a *api) serveMetrics(control *http.ServeMux, home string) {
	public := http.NewServeMux()
	public.Handle("GET /metrics", route(a.readMetrics))
	public.Handle("GET /v1/metrics", route(a.readMetrics))
	l := &metricsListener{path: filepath.Join(home, metricsName), handler: public, close: func() {}}
	control.Handle("GET /v1/metrics", route(a.readMetrics))
	control.Handle("GET /v1/metrics/listener", route(l.describe))
	control.Handle("POST /v1/metrics/listener", exchange(l.move))

	l.mu.Lock()
	defer l.mu.Unlock()
	if address, err := l.load(); err != nil {
		l.settle("", fmt.Errorf("cannot read %s: %w; `gpm metrics --listen ADDRESS` writes it anew", l.path, err))
	} else {
		l.insist(address)
	}
}

func (l *metricsListener) load() (address string, _ error) {
	var saved metricsFile
	data, err := os.ReadFile(l.path)
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	switch {
	case errors.Is(err, os.ErrNotExist):
		return "", nil
	case err == nil && saved.Version != metricsVersion:
		return "", fmt.Errorf("its format is version %d, and this gpm reads %d", saved.Version, metricsVersion)
	case err != nil || saved.Address == "":
		return "", err
	}
	return MetricsAddress(saved.Address)
}

func (l *metricsListener) save(address string) error {
	data, err := json.Marshal(metricsFile{metricsVersion, address})
	if err == nil {
		err = renameio.WriteFile(l.path, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(l.path)), renameio.IgnoreUmask())
	}
	if err != nil {
		return fmt.Errorf("cannot remember the address: %w", err)
	}
	return nil
}

func (l *metricsListener) describe(w http.ResponseWriter, _ *http.Request) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return answer(w, l.state)
}

// move changes nothing if it fails.
func (l *metricsListener) move(_ context.Context, to ipc.MetricsListener) (_ ipc.MetricsListener, err error) {
	if to.Address != "" {
		if to.Address, err = MetricsAddress(to.Address); err != nil {
			return to, err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err = l.listen(to.Address); err == nil {
		err = l.save(to.Address)
	}
	switch {
	case err == nil:
		l.settle(to.Address, nil)
	case l.state.Address == "":
		l.close()
	default:
		l.insist(l.state.Address)
	}
	return l.state, err
}

// insist keeps trying, since at boot an interface may get its address after gpm has started.
func (l *metricsListener) insist(address string) {
	err := l.listen(address)
	if l.settle(address, err); err == nil {
		return
	}
	wanted := true
	l.close = func() { wanted = false }
	time.AfterFunc(bindAgain, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if wanted {
			l.insist(address)
		}
	})
}

// settle logs each failure once.
func (l *metricsListener) settle(address string, err error) {
	state := ipc.MetricsListener{Address: address}
	if err != nil {
		state.Error = err.Error()
	}
	if err != nil && state != l.state {
		log.Printf("daemon: %v", err)
	}
	l.state = state
}

// listen closes the old listener first, as the two addresses may overlap.
func (l *metricsListener) listen(address string) error {
	if l.close(); address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve metrics: %w; give `gpm metrics --listen` another address, or off", err)
	}
	server := &http.Server{Handler: l.handler, ReadTimeout: askTimeout, WriteTimeout: replyTimeout, MaxHeaderBytes: 16 << 10}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(netutil.LimitListener(listener, mostScrapers)) }() // It ends only when it is closed.
	l.close = func() {
		listener.Close() // The server may not know of it yet.
		server.Close()
	}
	return nil
}
