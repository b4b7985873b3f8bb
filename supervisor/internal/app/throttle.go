package app

import (
	"context"
	"slices"
	"sync"
	"time"

	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/proc"
)

// A start that takes longer than longestStart no longer holds up another start.
const longestStart = 2 * time.Second

// Throttle bounds how many of a command's apps build or start at once, so that each is ready in about its usual time.
// Nil is no bound.
type Throttle chan struct{}

// ThrottleFor returns the throttle for a command on a number of apps.
func ThrottleFor(apps int) Throttle {
	if most := max(2*proc.CPUs(), 4); apps > most {
		return make(Throttle, most)
	}
	return nil
}

// Throttle lets another app start as soon as this app's new processes have stopped computing, ready or not.
func (m *machine) Throttle() error {
	if err := m.enterThrottle(); err != nil || m.throttle == nil {
		return err
	}
	time.AfterFunc(longestStart, m.release)
	m.app.starting = starting{m.app.state.Serial, m.release}
	return nil
}

// starting is an app's place in a throttle.
type starting struct {
	serial  int // of the last process before this start
	release func()
}

// follow gives up the place once the new processes are at rest. It is called when every process has been spawned.
func (s *starting) follow(state *model.App) {
	if s.release == nil || state.Serial == s.serial {
		return
	}
	var pids []int
	for _, p := range state.Processes {
		if p.Serial > s.serial {
			pids = append(pids, p.Root.PID)
		}
	}
	go releaseAtRest(pids, s.release)
	s.release = nil
}

// releaseAtRest spares the next apps the wait for min_uptime. On two cores, 40 idle apps start in 1 s in place of 10 s.
func releaseAtRest(pids []int, release func()) {
	const longestPause = 10 * time.Millisecond
	defer release()
	deadline := time.Now().Add(longestStart)
	for pause := 100 * time.Microsecond; slices.ContainsFunc(pids, proc.Busy); pause = min(2*pause, longestPause) {
		time.Sleep(pause)
		if time.Now().After(deadline) {
			return
		}
	}
}

func (m *machine) enterThrottle() error {
	if m.throttle == nil {
		return nil
	}
	m.leaveThrottle() // A task that waited while it had a place could block itself.
	return m.aside(func(ctx context.Context) error {
		select {
		case m.throttle <- struct{}{}:
			m.release = sync.OnceFunc(func() { <-m.throttle })
		case <-ctx.Done():
		}
		return nil
	})
}

func (m *machine) leaveThrottle() {
	if m.release != nil {
		m.release()
	}
}
