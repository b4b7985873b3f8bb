// Package supervisor runs apps: it starts, restarts, reloads, drains and stops their instances.
//
// One goroutine owns each app's state. Commands, exits and children's messages
// reach it as events, and it never waits for a child. After each batch of events
// it stores the state in the keeper, and only then acts on it, so that a new
// daemon can go on from any moment.
package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/handoff"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/preload"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/keeper"
)

// Supervisor is the apps of one home. It is safe for concurrent use.
type Supervisor struct {
	home      string
	keeper    *keeper.Client
	keeperPID int
	logs      *logs.Store
	scanner   *proc.Scanner
	meter     meter
	listeners listenerMark
	private   port.Private
	audience  audience
	errands   sync.Map // by key, where each one's exit goes

	// Ended is done when the daemon should exit. Its cause is ErrShutDown, or the keeper's end.
	Ended context.Context
	end   context.CancelCauseFunc

	admitting sync.Mutex // spans the checking of a command and its acceptance by every app
	closing   bool

	mu   sync.Mutex
	apps map[string]*app // by key
	ids  map[int]bool

	installing sync.Mutex
}

// Adopt takes over all that the keeper at descriptor link holds, which at first is nothing.
func Adopt(home string, link int, store *logs.Store) (*Supervisor, error) {
	client, entries, err := keeper.Connect(link)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{
		home: home, keeper: client, keeperPID: os.Getppid(), logs: store,
		scanner: &proc.Scanner{Keeper: os.Getppid()}, apps: map[string]*app{}, ids: map[int]bool{},
	}
	s.Ended, s.end = context.WithCancelCause(context.Background())

	held := map[string][]keeper.Entry{}
	for _, entry := range entries {
		if entry.Key == appKey(entry.Key) {
			held[entry.Key] = []keeper.Entry{}
		}
	}
	for _, entry := range entries {
		if key := appKey(entry.Key); strings.HasPrefix(entry.Key, key+errandKeys) {
			go s.endErrand(entry.Key, entry.Root) // Nobody waits for it any more.
		} else if held[key] == nil { // The last daemon died while it added or removed the app.
			go func() { _ = client.Delete(entry.Key) }() // It fails only if the keeper has gone.
		} else {
			held[key] = append(held[key], entry)
		}
	}
	if len(held) == 0 { // What is there is from a keeper that has gone.
		if err := os.RemoveAll(filepath.Join(home, runFolder)); err != nil {
			return nil, err
		}
	}
	for key, entries := range held {
		if s.apps[key], err = s.restore(key, entries); err != nil {
			return nil, fmt.Errorf("cannot adopt app %s: %w", key, err)
		}
	}
	adopted := s.all()
	go func() { s.end(client.Serve(keeperEvents{s})) }()
	for _, a := range adopted {
		go a.run()
	}
	for _, a := range adopted {
		a.call(func() {})
	}
	go s.sampleRegularly()
	return s, nil
}

// An entry's key is its app's, then a slash and the rest.
func appKey(entry string) string {
	key, _, _ := strings.Cut(entry, "/")
	return key
}

// all lists the apps in the order in which they were added.
func (s *Supervisor) all() []*app {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.apps), func(a, b *app) int {
		return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.key, b.key))
	})
}

func (s *Supervisor) named(name string) *app {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.apps {
		if a.name == name {
			return a
		}
	}
	return nil
}

// takeIDs returns the first of n new ids. They follow the highest in use, so that none changes its meaning while a later one lives.
func (s *Supervisor) takeIDs(n int) (first int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.ids {
		first = max(first, id+1)
	}
	for i := range n {
		s.ids[first+i] = true
	}
	return first
}

func (s *Supervisor) releaseIDs(slots []*slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, released := range slots {
		delete(s.ids, released.ID)
	}
}

func (s *Supervisor) preloadOption() (string, error) {
	s.installing.Lock()
	defer s.installing.Unlock()
	return preload.Install(filepath.Join(s.home, runFolder, "node"))
}

type keeperEvents struct{ *Supervisor }

func (s keeperEvents) Exited(key string, exit keeper.Exit) {
	waiting, _ := s.errands.Load(key)
	if exits, isErrand := waiting.(chan keeper.Exit); isErrand {
		exits <- exit
		return
	}
	s.deliver(key, func(a *app, p *process) { a.exited(p, exit) })
}

func (s keeperEvents) Called(key string, call handoff.Call) {
	s.deliver(key, func(a *app, p *process) { a.called(p, call) })
}

func (s keeperEvents) ShutdownAsked() {
	go func() { s.end(s.shutDown(func(ipc.Progress) {})) }()
}

func (s keeperEvents) deliver(key string, event func(*app, *process)) {
	s.mu.Lock()
	a := s.apps[appKey(key)]
	s.mu.Unlock()
	if a != nil {
		a.postAbout(key, func(p *process) { event(a, p) })
	}
}
