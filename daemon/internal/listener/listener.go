// Package listener serves HTTP on a TCP address that the home remembers, so that each daemon opens it again.
package listener

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/net/netutil"

	"gpm/ipc/unknown"
)

const (
	fileVersion = 1

	readTimeout  = 5 * time.Second // also between two requests
	writeTimeout = 30 * time.Second
	bindRetry    = 2 * time.Second
)

// Service is what a listener serves. Its settings, of type S, are remembered with the address.
type Service[S any] struct {
	// Verb is the command that has the flag --listen. It also names the file. Noun names the service in errors.
	Verb, Noun string
	// MostClients keeps whoever reaches the port from using up the descriptors that the apps need.
	MostClients int
	KeepAlive   bool
	Handler     func(S) http.Handler
}

// State is a listener's address and settings.
type State[S any] struct {
	Address  string `json:"address"` // empty for nowhere
	Settings S      `json:"settings,omitzero"`
	// Error says why nothing is served at the address.
	Error string `json:"-"`
}

type saved[S any] struct {
	Version int `json:"version"`
	State[S]
}

// Listener is safe for concurrent use.
type Listener[S any] struct {
	service Service[S]
	path    string
	unknown *unknown.Keys // the file's keys that this version does not know

	mu    sync.Mutex
	state State[S]
	close func() // ends the server, or the wait to bind again
}

// Open serves at the address that the home remembers, if there is such an address.
func Open[S any](home string, service Service[S]) *Listener[S] {
	l := &Listener[S]{service: service, path: filepath.Join(home, service.Verb+".json"), close: func() {}}
	l.mu.Lock()
	defer l.mu.Unlock()
	if state, err := l.load(); err != nil {
		const unread = "cannot read %s: %w; `gpm %s --listen ADDRESS` writes it anew"
		l.setState(State[S]{}, fmt.Errorf(unread, l.path, err, service.Verb))
	} else {
		l.keepListening(state)
	}
	return l
}

func (l *Listener[S]) load() (State[S], error) {
	var file saved[S]
	data, err := os.ReadFile(l.path)
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	switch {
	case errors.Is(err, os.ErrNotExist):
		err = nil
	case err == nil && file.Version != fileVersion:
		err = fmt.Errorf("its format is version %d, and this gpm reads %d", file.Version, fileVersion)
	case err == nil:
		l.unknown = unknown.Find(data, file)
	}
	return file.State, err
}

func (l *Listener[S]) save(state State[S]) error {
	file := saved[S]{fileVersion, state}
	data, err := json.Marshal(file)
	if err == nil {
		data = l.unknown.AddTo(data, file)
		err = renameio.WriteFile(l.path, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(l.path)),
			renameio.IgnoreUmask())
	}
	if err != nil {
		return fmt.Errorf("cannot remember the address: %w", err)
	}
	return nil
}

// State returns the present state.
func (l *Listener[S]) State() State[S] {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// Move serves at another address, or with other settings. It closes every connection, even if it fails.
// After a failure, the old address and settings still hold.
func (l *Listener[S]) Move(address string, settings S) (err error) {
	to := State[S]{Settings: settings}
	if address != "" {
		if to.Address, err = ParseAddress(address); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err = l.listen(to); err == nil {
		err = l.save(to)
	}
	switch {
	case err == nil:
		l.setState(to, nil)
	case l.state.Address == "":
		l.close()
	default:
		l.keepListening(l.state)
	}
	return err
}

// keepListening keeps trying, since at boot an interface may get its address after gpm has started.
func (l *Listener[S]) keepListening(state State[S]) {
	err := l.listen(state)
	l.setState(state, err)
	if err == nil {
		return
	}
	wanted := true
	l.close = func() { wanted = false }
	time.AfterFunc(bindRetry, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if wanted {
			l.keepListening(state)
		}
	})
}

// setState logs each failure once.
func (l *Listener[S]) setState(state State[S], err error) {
	state.Error = ""
	if err != nil {
		state.Error = err.Error()
	}
	if err != nil && state.Error != l.state.Error {
		log.Printf("daemon: %v", err)
	}
	l.state = state
}

// listen closes the old listener first, as the two addresses may overlap.
func (l *Listener[S]) listen(state State[S]) error {
	l.close()
	if state.Address == "" {
		return nil
	}
	socket, err := net.Listen("tcp", state.Address)
	if err != nil {
		const unbound = "cannot serve %s: %w; give `gpm %s --listen` another address, or off"
		return fmt.Errorf(unbound, l.service.Noun, err, l.service.Verb)
	}
	server := &http.Server{
		Handler:        l.service.Handler(state.Settings),
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		MaxHeaderBytes: 16 << 10,

		DisableGeneralOptionsHandler: true,
	}
	server.SetKeepAlivesEnabled(l.service.KeepAlive)
	// Serve returns only when the socket is closed.
	go func() { _ = server.Serve(netutil.LimitListener(socket, l.service.MostClients)) }()
	l.close = func() {
		socket.Close() // Serve may not have begun yet.
		server.Close()
	}
	return nil
}
