// Package web is the page of `gpm web`. While it is off, nothing of it runs or is loaded.
//
// A browser gets an empty shell, whose script asks for a view every few seconds. Views are HTML from templates.
package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/net/idna"

	"gpm/daemon/internal/listener"
	"gpm/daemon/internal/web/history"
	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor"
)

const (
	historyFile = "charts"
	mostClients = 64
)

// Daemon is the part of the daemon that the page shows and controls.
type Daemon struct {
	Version, Home string
	Apps          *supervisor.Supervisor
	Logs          *logs.Store
}

// settings are the page's options. They are stored with its address.
type settings struct {
	Token    string   `json:"token,omitempty"`
	ReadOnly bool     `json:"read_only,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`
}

// Page is the web page and its listener. It is safe for concurrent use.
type Page struct {
	daemon   Daemon
	listener *listener.Listener[settings]
	changing sync.Mutex

	recording     sync.Mutex // separate from changing, as the listener calls record with its lock held
	history       *history.History
	stopRecording func()
}

// Open serves the page where an earlier daemon was told to, if anywhere.
func Open(daemon Daemon) *Page {
	p := &Page{daemon: daemon}
	p.listener = listener.Open(daemon.Home, listener.Service[settings]{
		Verb: "web", Noun: "the page", MostClients: mostClients, KeepAlive: true,
		Handler: func(s settings) http.Handler { return newServer(daemon, s, p.record()) },
	})
	return p
}

// record starts to record the charts' history, unless it has started already, and returns the history.
func (p *Page) record() *history.History {
	p.recording.Lock()
	defer p.recording.Unlock()
	if p.history == nil {
		p.history = history.Open(filepath.Join(p.daemon.Home, historyFile))
		p.stopRecording = p.history.Record(p.daemon.Apps)
	}
	return p.history
}

func (p *Page) stopRecordingIfOff() {
	off := p.listener.State().Address == ""
	p.recording.Lock()
	defer p.recording.Unlock()
	if off && p.history != nil {
		p.stopRecording()
		p.history = nil
		p.stopRecording = nil
	}
}

// State returns the page's settings and its link, which contains the token.
func (p *Page) State() ipc.Web {
	state := p.listener.State()
	s := state.Settings
	web := ipc.Web{Address: state.Address, ReadOnly: s.ReadOnly, Hosts: s.Hosts, Error: state.Error}
	if address, err := netip.ParseAddrPort(state.Address); err == nil {
		if address.Addr().IsUnspecified() {
			address = netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), address.Port())
		}
		web.URL = (&url.URL{Scheme: "http", Host: address.String(), Path: "/", RawQuery: "token=" + s.Token}).String()
	}
	return web
}

// Change applies new settings. After an error, nothing has changed.
func (p *Page) Change(_ context.Context, change ipc.WebChange) (ipc.Web, error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	defer p.stopRecordingIfOff()
	state := p.listener.State()
	if change.Address != nil {
		state.Address = *change.Address
	} else if state.Address == "" {
		return ipc.Web{}, errors.New("the page is off; add --listen PORT to serve it")
	}
	next, err := state.Settings.with(change)
	if state.Address == "" {
		next = settings{}
	}
	if err == nil {
		err = p.listener.Move(state.Address, next)
	}
	return p.State(), err
}

func (s settings) with(change ipc.WebChange) (settings, error) {
	if s.Token == "" || change.NewToken {
		s.Token = rand.Text()
	}
	if change.ReadOnly != nil {
		s.ReadOnly = *change.ReadOnly
	}
	if change.Hosts != nil {
		s.Hosts = nil
	}
	for _, host := range change.Hosts {
		name, err := idna.Lookup.ToASCII(strings.TrimSuffix(host, "."))
		if ip, notIP := netip.ParseAddr(host); notIP == nil {
			name = ip.String()
		} else if err != nil || name == "" {
			return s, fmt.Errorf("%q is not a host; write it as ops.example.com, with no scheme, port or *", host)
		}
		s.Hosts = append(s.Hosts, name)
	}
	return s, nil
}
