package autoscale_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gpm/supervisor/internal/rollout/autoscale"
)

// app follows a policy through simulated seconds. It measures only the parts of the load that the policy asks for.
type app struct {
	autoscale.Range
	policy  autoscale.Policy
	now     time.Time
	count   int
	room    autoscale.Room
	counts  []int
	reasons []string
}

func newApp(least, most int) *app {
	return &app{
		Range: autoscale.Range{Least: least, Most: most, Patience: time.Minute},
		now:   time.Unix(1e9, 0), count: max(least, 1), room: autoscale.Room{Cores: 8, Memory: 8 << 30},
	}
}

func (a *app) live(seconds int, load func(count float64) autoscale.Load) {
	for ; seconds > 0 && a.count > 0; seconds-- {
		l := load(float64(a.count))
		needs := a.policy.Needs(a.Range, a.count)
		l.Memory = 100 << 20
		if needs.Room {
			l.Room = &a.room
		}
		if !needs.InHand {
			l.InHand = 0
		}
		l.Sleepless = l.Sleepless && needs.Sleepless
		a.now = a.now.Add(autoscale.Interval)
		decided := a.policy.TakeLoad(a.now, a.Range, a.count, l)
		if decided.Reason != "" {
			a.reasons = append(a.reasons, decided.Reason)
		}
		if decided.Count != a.count {
			a.count = decided.Count
			a.counts = append(a.counts, decided.Count)
			a.policy.Hold()
		}
	}
}

func (a *app) wentThrough(t *testing.T, counts ...int) {
	t.Helper()
	if !slices.Equal(a.counts, counts) {
		t.Errorf("it went through %v, and not %v: %q", a.counts, counts, a.reasons)
	}
}

// computing returns a load that needs the given number of cores.
func computing(cores float64) func(float64) autoscale.Load {
	return func(count float64) autoscale.Load {
		used := min(cores, count)
		return autoscale.Load{CPU: used, Cores: used, Used: cores > 0}
	}
}

// blocking returns the load of some clients on a server that serves one client at a time, and uses no CPU.
func blocking(clients int) func(float64) autoscale.Load {
	return func(count float64) autoscale.Load {
		served := min(clients, int(count))
		return autoscale.Load{InHand: served, Connections: clients - served, Used: clients > 0}
	}
}

func TestTheCountFollowsALoadThatRisesTenfoldAndFalls(t *testing.T) {
	a := newApp(1, 8)
	a.live(600, computing(0.3))
	a.wentThrough(t)
	a.live(12, computing(3))
	a.wentThrough(t, 2, 3, 4, 5)
	a.live(600, computing(3))
	a.live(59, computing(0.3))
	a.wentThrough(t, 2, 3, 4, 5)
	a.live(300, computing(0.3))
	a.wentThrough(t, 2, 3, 4, 5, 4, 3, 2, 1)
}

func TestABriefPeakChangesNothing(t *testing.T) {
	a := newApp(1, 8)
	for range 100 {
		a.live(2, computing(5))
		a.live(5, computing(0.1))
	}
	a.wentThrough(t)
}

func TestASteadyLoadNeverFlaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for tenths := range 70 {
		for name, load := range map[string]func() func(float64) autoscale.Load{
			"cpu": func() func(float64) autoscale.Load {
				return computing(float64(tenths) / 10 * (0.8 + 0.4*random.Float64()))
			},
			"blocking": func() func(float64) autoscale.Load { return blocking(tenths / 10) },
		} {
			a := newApp(1, 8)
			for range 3600 {
				a.live(1, load())
			}
			if !slices.IsSorted(a.counts) {
				t.Errorf("%s at %d tenths: %v", name, tenths, a.counts)
			}
		}
	}
}

func TestWaitingClientsAddInstancesEvenOnABusyMachine(t *testing.T) {
	a := newApp(1, 8)
	a.room.Cores = 0
	a.live(600, blocking(3))
	a.live(600, blocking(0))
	a.wentThrough(t, 2, 3, 2, 1)
}

func TestWhatKeepsItFromGrowingIsToldOnce(t *testing.T) {
	for obstacle, prepare := range map[string]func(*app){
		"no CPU left":    func(a *app) { a.room.Cores = 0.05 },
		"of memory left": func(a *app) { a.room.Memory = 150 << 20 },
		"range ends":     func(a *app) { a.Most = 1 },
	} {
		a := newApp(1, 8)
		prepare(a)
		a.live(600, computing(3))
		a.wentThrough(t)
		if len(a.reasons) != 1 || !strings.Contains(a.reasons[0], obstacle) {
			t.Errorf("%s: %q", obstacle, a.reasons)
		}
	}
}

func TestItSleepsOnlyWithNoClientAndNoWork(t *testing.T) {
	for name, load := range map[string]autoscale.Load{
		"short connections": {Used: true},
		"a long one":        {InHand: 1},
		"work of its own":   {CPU: 0.3},
		"a port of its own": {Sleepless: true},
	} {
		a := newApp(0, 2)
		a.live(30, computing(0))
		a.live(600, func(float64) autoscale.Load { return load })
		if a.count != 1 {
			t.Errorf("it has %d instances with %s", a.count, name)
		}
		a.live(61, computing(0))
		if a.count != 0 {
			t.Errorf("it stays awake after %s", name)
		}
	}
}

func TestOneStallDoesNotMakeIdleConnectionsALoad(t *testing.T) {
	for _, eager := range []bool{true, false} {
		a := newApp(1, 8)
		a.live(6, func(float64) autoscale.Load { return autoscale.Load{Connections: 1, Eager: eager} })
		a.live(600, func(float64) autoscale.Load { return autoscale.Load{InHand: 4, Eager: eager} })
		a.wentThrough(t, 2, 3, 2, 1)
	}
}
