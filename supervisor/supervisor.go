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
	"hash/fnv"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/handoff"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/internal/saved"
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
	errands   sync.Map // by key
	ephemeral bool

	// Ended is done when the daemon should exit. Its cause is ErrShutDown, ErrUpdate or the keeper's end.
	Ended context.Context
	end   context.CancelCauseFunc

	admitting sync.Mutex // spans the checking of a command and its acceptance by every app
	closing   bool
	damage    []error // in the saved files, and not yet reported

	mu   sync.Mutex
	apps map[string]*app // by key
	ids  []bool          // which are in use; the last one is

	installing sync.Mutex
}

// Options say where a supervisor runs.
type Options struct {
	Home string
	Link int // the descriptor that leads to the keeper
	Logs *logs.Store
	// Ephemeral leaves the saved list alone, for a run whose apps are declared anew each time.
	Ephemeral bool
}

// Adopt takes over all that the keeper holds, which at first is nothing, and lists the saved apps beside it.
func Adopt(options Options) (*Supervisor, error) {
	client, entries, err := keeper.Connect(options.Link)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{
		home: options.Home, keeper: client, keeperPID: os.Getppid(), logs: options.Logs, ephemeral: options.Ephemeral,
		scanner: &proc.Scanner{Keeper: os.Getppid()}, apps: map[string]*app{},
	}
	s.Ended, s.end = context.WithCancelCause(context.Background())
	saved.Sweep(s.home)
	left := s.leftByKeeper(entries) // before anything is spawned
	unowned, err := s.restoreAll(entries)
	if err != nil {
		return nil, err
	}
	s.admitting.Lock() // A shutdown that is asked for waits.
	defer s.admitting.Unlock()
	go func() { s.end(client.Serve(keeperEvents{s})) }()
	if err := client.Settle(); err != nil {
		return nil, fmt.Errorf("the keeper cannot move to this binary: %w", err)
	}
	for _, entry := range unowned {
		s.endErrand(entry.Key, entry.Root)
	}
	if len(s.apps) == 0 { // What is there is from a keeper that has gone.
		if err := s.clearRunRoots(); err != nil {
			return nil, err
		}
	}
	for _, a := range s.all() {
		go a.run()
	}
	if !s.ephemeral {
		s.load()
	}
	s.resumeStarts(s.stopSurvivors(left))
	go s.sampleRegularly()
	return s, nil
}

// keyOf is short, and safe in a path.
func keyOf(name string) string {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return strconv.FormatUint(hash.Sum64(), 36)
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

func (s *Supervisor) named(name string) *app { return s.keyed(keyOf(name)) }

// keyed returns the app that an entry belongs to, or nil.
func (s *Supervisor) keyed(entry string) *app {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.apps[appKey(entry)]
}

type keeperEvents struct{ *Supervisor }

func (s keeperEvents) Exited(key string, exit keeper.Exit) {
	waiting, _ := s.errands.Load(key)
	if running, isErrand := waiting.(*errand); isErrand {
		running.exits <- exit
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
	if a := s.keyed(key); a != nil {
		a.postAbout(key, func(p *process) { event(a, p) })
	}
}
