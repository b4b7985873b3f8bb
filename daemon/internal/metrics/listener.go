package metrics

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
	fileName    = "metrics.json"
	fileVersion = 1

	// Whoever reaches the port must not use up the descriptors that the apps need.
	mostScrapers = 16
	readTimeout  = 5 * time.Second
	writeTimeout = 30 * time.Second
	bindRetry    = 2 * time.Second
)

type savedAddress struct {
	Version int    `json:"version"`
	Address string `json:"address"`
}

// ParseAddress reads [HOST:]PORT. Unlike an app's, a bare port is on loopback.
func ParseAddress(text string) (string, error) {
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
		return "", fmt.Errorf(
			"%q is not an address; write 9209 for loopback, 10.0.0.5:9209 for one interface, or 0.0.0.0:9209 for all",
			text)
	}
	return address.String(), nil
}

// Listener serves metrics, and nothing else, on the TCP address that the home remembers.
type Listener struct {
	path    string
	handler http.Handler

	mu    sync.Mutex
	state ipc.MetricsListener
	close func() // of the server, or of the wait to bind again
}

// Listen serves the handler where an earlier daemon was told to, if anywhere.
func Listen(home string, handler http.Handler) *Listener {
	l := &Listener{path: filepath.Join(home, fileName), handler: handler, close: func() {}}
	l.mu.Lock()
	defer l.mu.Unlock()
	if address, err := l.load(); err != nil {
		l.setState("", fmt.Errorf("cannot read %s: %w; `gpm metrics --listen ADDRESS` writes it anew", l.path, err))
	} else {
		l.keepListening(address)
	}
	return l
}

func (l *Listener) load() (address string, _ error) {
	var saved savedAddress
	data, err := os.ReadFile(l.path)
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	switch {
	case errors.Is(err, os.ErrNotExist):
		return "", nil
	case err == nil && saved.Version != fileVersion:
		return "", fmt.Errorf("its format is version %d, and this gpm reads %d", saved.Version, fileVersion)
	case err != nil || saved.Address == "":
		return "", err
	}
	return ParseAddress(saved.Address)
}

func (l *Listener) save(address string) error {
	data, err := json.Marshal(savedAddress{fileVersion, address})
	if err == nil {
		err = renameio.WriteFile(l.path, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(l.path)),
			renameio.IgnoreUmask())
	}
	if err != nil {
		return fmt.Errorf("cannot remember the address: %w", err)
	}
	return nil
}

// State tells the address, and why nothing is served there if that is so.
func (l *Listener) State() ipc.MetricsListener {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// Move changes nothing if it fails.
func (l *Listener) Move(_ context.Context, to ipc.MetricsListener) (_ ipc.MetricsListener, err error) {
	if to.Address != "" {
		if to.Address, err = ParseAddress(to.Address); err != nil {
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
		l.setState(to.Address, nil)
	case l.state.Address == "":
		l.close()
	default:
		l.keepListening(l.state.Address)
	}
	return l.state, err
}

// keepListening keeps trying, since at boot an interface may get its address after gpm has started.
func (l *Listener) keepListening(address string) {
	err := l.listen(address)
	if l.setState(address, err); err == nil {
		return
	}
	wanted := true
	l.close = func() { wanted = false }
	time.AfterFunc(bindRetry, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if wanted {
			l.keepListening(address)
		}
	})
}

// setState logs each failure once.
func (l *Listener) setState(address string, err error) {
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
func (l *Listener) listen(address string) error {
	if l.close(); address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve metrics: %w; give `gpm metrics --listen` another address, or off", err)
	}
	server := &http.Server{
		Handler:        l.handler,
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		MaxHeaderBytes: 16 << 10,
	}
	server.SetKeepAlivesEnabled(false)
	go func() { _ = server.Serve(netutil.LimitListener(listener, mostScrapers)) }() // It ends only when it is closed.
	l.close = func() {
		listener.Close() // The server may not know of it yet.
		server.Close()
	}
	return nil
}
