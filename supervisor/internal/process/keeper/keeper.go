// Package keeper is the small process that outlives the daemon, and the daemon's client for it.
//
// The keeper is the parent of the daemon and of every instance. It alone spawns
// and reaps, and it holds every long-lived descriptor beside a record that it
// does not read. It has no policy: it does what the daemon asks, and when the
// daemon dies it starts another and tells it everything that it holds.
package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/sockets/fds"
	"gpm/supervisor/internal/sockets/handoff"
	"gpm/supervisor/slim"
)

// Setup is what a keeper is started with. Its working directory is the home.
type Setup struct {
	// OwnArg and DaemonArg make this program a keeper and a daemon.
	// A daemon's descriptor 3 is for Connect, and 4 is Control.
	OwnArg, DaemonArg string
	Control, Lock     int
	// Args are those after OwnArg.
	Args []string
}

type keeper struct {
	Setup
	launching, receiving sync.WaitGroup
	working              func()

	// The next daemon is started from successor; while it is on trial, that is the candidate.
	successor, candidate, failedUpdate string

	// mu spans a fork and the noting of its pid, so that an instant exit is not lost.
	mu        sync.Mutex
	entries   map[string]*held
	children  map[int]*held
	daemon    *link // nil between two daemons
	daemonPID int
	quitting  bool
	stopping  bool // a signal asked for a shutdown, which every later daemon is told too
}

type held struct {
	Entry
	listener *handoff.Listener
	calls    map[uint64]*handoff.Call // unanswered, so a new daemon is asked again
	served   <-chan struct{}          // closed when the listener's calls are no longer reported
}

// Run keeps a daemon running until one asks to quit.
func Run(setup Setup) error {
	if err := becomeSubreaper(); err != nil {
		return err
	}
	fds.MakeRoom()
	k := &keeper{Setup: setup, entries: map[string]*held{}, children: map[int]*held{}}
	k.working = slim.WhenQuiet(50, 50) // It holds little, and for long.
	exits, stops := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	signal.Notify(stops, unix.SIGTERM, unix.SIGINT)
	// A handled signal is reset by exec; one that gpm's caller ignored would stay ignored in every app.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	if len(setup.Args) > 0 {
		if err := k.takeOver(setup.Args[0]); err != nil {
			return err
		}
		k.reap()
	}
	k.enter(OwnKey, proc.Root{PID: os.Getpid()})
	go func() {
		for {
			select {
			case <-exits:
				k.reap()
			case <-stops:
				k.stop()
			}
		}
	}()

	const stableRun, longestPause = time.Second, 2 * time.Second
	// The pause grows so slowly that only a daemon which cannot stay up meets it.
	for shortRuns := time.Duration(0); ; time.Sleep(min(shortRuns*shortRuns*20*time.Microsecond, longestPause)) {
		started := time.Now()
		listened, err := k.serveDaemon()
		if k.quitting {
			StrikeFromLedger(".", os.Getpid())
			return nil
		}
		if k.failedUpdate = ""; k.candidate != "" {
			k.failedUpdate = fmt.Sprintf("%s did not take over as the daemon (%v)", k.candidate, err)
		}
		if k.candidate, k.successor = k.successor, ""; k.candidate != "" {
			continue
		}
		log.Printf("keeper: the daemon is gone (%v); starting another", err)
		if shortRuns = min(shortRuns+1, 1000); listened && time.Since(started) > stableRun {
			shortRuns = 0
		}
	}
}

// serveDaemon runs one daemon to its end, and reports whether it took the list of entries.
func (k *keeper) serveDaemon() (_ bool, err error) {
	daemon := k.daemon
	if daemon == nil {
		if daemon, err = k.startDaemon(); daemon == nil {
			return false, err
		}
	}
	listened := err == nil
	for err == nil {
		var request *message
		if request, err = daemon.receive(); err == nil {
			k.working()
			err = k.reply(daemon, request)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.daemon = nil
	daemon.conn.Close()
	if k.daemonPID != 0 { // Two daemons must never act at once.
		_ = unix.Kill(k.daemonPID, unix.SIGKILL)
		for {
			if _, err := unix.Wait4(k.daemonPID, nil, 0, nil); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		k.daemonPID = 0
	}
	return listened, err
}

func (k *keeper) startDaemon() (*link, error) {
	ends, err := fds.Pair()
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	args := []string{cmp.Or(k.candidate, os.Args[0]), k.DaemonArg}
	k.daemonPID, err = syscall.ForkExec(cmp.Or(k.candidate, self()), args, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2, uintptr(ends[1]), uintptr(k.Control)},
	})
	fds.Close(ends[1])
	if err != nil {
		fds.Close(ends[0])
		return nil, err
	}
	if k.daemon, err = newLink(ends[0]); err != nil {
		return nil, err
	}
	if k.candidate != "" {
		_ = k.daemon.conn.SetDeadline(time.Now().Add(longestTrial)) // The link is open.
	}
	for _, entry := range k.entries {
		k.tell(&message{Op: opEntry, Entry: entry.Entry})
	}
	err = k.daemon.send(&message{Op: opListed, Text: k.failedUpdate})
	for _, entry := range k.entries {
		for _, call := range entry.calls {
			k.tell(&message{Op: opCall, Entry: Entry{Key: entry.Key}, Call: call})
		}
	}
	if k.stopping {
		k.tell(&message{Op: opQuit})
	}
	return k.daemon, err
}

// tell may fail to reach the daemon: whatever it says is also in the next daemon's list.
func (k *keeper) tell(m *message) {
	if k.daemon != nil {
		_ = k.daemon.send(m)
	}
}

func (k *keeper) stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stopping = true
	k.tell(&message{Op: opQuit})
}

func (k *keeper) reap() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		if pid == k.daemonPID {
			k.daemonPID = 0
		}
		if entry := k.children[pid]; entry != nil {
			delete(k.children, pid)
			entry.Exit = &Exit{time.Now(), status, peak(&usage)}
			k.tell(&message{Op: opExit, Entry: Entry{Key: entry.Key, Exit: entry.Exit}})
		}
	}
}
