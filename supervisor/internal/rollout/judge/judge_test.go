package judge

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gpm/supervisor/internal/channel/requests"
)

// behaviour says how a side answers a request. Its argument is the progress of the trial, from 0 to 1.
type behaviour func(random *rand.Rand, side Side, client int, at float64) (status int, took time.Duration)

const trialTime = 6 * time.Second

type outcome struct {
	fault  Fault
	failed int // on the new side
}

// simulate has 16 keep-alive clients send requests in turn. A connection ends as it does under the preload.
func simulate(seed uint64, percent, count int, answer behaviour) (o outcome) {
	random := rand.New(rand.NewPCG(seed, 1))
	j := &Judge{WarmUp: trialTime / 2}
	j.Steer(percent)
	var conns [16]struct {
		side Side
		left int
	}
	var batches [2]requests.Report
	for n := range count {
		client := random.IntN(len(conns))
		at := float64(n) / float64(count)
		conn := &conns[client]
		if conn.left == 0 {
			conn.side = Old
			conn.left = 16
			if random.IntN(100) < percent {
				conn.side = New
			}
		}
		status, took := answer(random, conn.side, client, at)
		batches[conn.side].Count(status, took)
		conn.left--
		if requests.Failed(status) || took > 200*time.Millisecond {
			conn.left = 0
		}
		if requests.Failed(status) && conn.side == New {
			o.failed++
		}
		if !requests.Failed(status) && n%50 != 0 {
			continue
		}
		for side := range batches {
			batches[side].Drawn = true
			j.Add(time.Unix(1, 0).Add(time.Duration(at*float64(trialTime))), Side(side), &batches[side])
			batches[side] = requests.Report{}
		}
		o.fault = j.Fault()
		if o.fault != None {
			return o
		}
	}
	o.fault = j.FinalFault()
	return o
}

func usualTime(random *rand.Rand) time.Duration {
	return time.Duration(float64(5*time.Millisecond) * math.Exp(random.NormFloat64()))
}

func failing(chance func(side Side, client int, at float64) float64) behaviour {
	return func(random *rand.Rand, side Side, client int, at float64) (int, time.Duration) {
		if random.Float64() < chance(side, client, at) {
			return 500, usualTime(random)
		}
		return 200, usualTime(random)
	}
}

func slower(by func(side Side, client int, at float64) time.Duration) behaviour {
	return func(random *rand.Rand, side Side, client int, at float64) (int, time.Duration) {
		return 200, usualTime(random) + by(side, client, at)
	}
}

func when[T any](holds bool, value T) (otherwise T) {
	if holds {
		return value
	}
	return otherwise
}

func TestAtMostTwoGoodReleasesInAThousandAreRejected(t *testing.T) {
	good := map[string]behaviour{
		"both fail now and then": failing(func(Side, int, float64) float64 { return 0.003 }),
		"both fail often":        failing(func(Side, int, float64) float64 { return 0.05 }),
		"the database fails": failing(func(_ Side, _ int, at float64) float64 {
			return when(at > 0.5 && at < 0.6, 1.0)
		}),
		"one client fails": failing(func(_ Side, client int, _ float64) float64 {
			return when(client == 0, 1.0)
		}),
		"the JIT warms up": slower(func(side Side, _ int, at float64) time.Duration {
			return when(side == New && at < 0.4, 300*time.Millisecond)
		}),
		"one client is slow": slower(func(_ Side, client int, _ float64) time.Duration {
			return when(client == 0, time.Second)
		}),
	}
	const runs = 1000
	for name, answer := range good {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rejected := 0
			for seed := range uint64(runs) {
				if simulate(seed, []int{10, 10, 25, 50}[seed%4], 1000, answer).fault != None {
					rejected++
				}
			}
			t.Logf("%d of %d rejected", rejected, runs)
			if rejected > 2 {
				t.Fail()
			}
		})
	}
}

func TestABadReleaseIsCaughtWithinAFewFailures(t *testing.T) {
	newFails := func(fresh, old float64) behaviour {
		return failing(func(side Side, _ int, _ float64) float64 { return cmp.Or(when(side == New, fresh), old) })
	}
	for name, c := range map[string]struct {
		answer behaviour
		fault  Fault
		median int
	}{
		"always":              {newFails(1, 0), Errors, 4},
		"one in ten":          {newFails(0.1, 0), Errors, 5},
		"ten times the usual": {newFails(0.1, 0.01), Errors, 12},
		"slower": {
			slower(func(side Side, _ int, _ float64) time.Duration { return when(side == New, 300*time.Millisecond) }),
			Slowness, 0,
		},
	} {
		var failed []int
		for seed := range uint64(100) {
			o := simulate(seed, 10, 10_000, c.answer)
			failed = append(failed, o.failed)
			if o.fault != c.fault {
				t.Errorf("%s, seed %d: the fault is %d", name, seed, o.fault)
			}
		}
		slices.Sort(failed)
		t.Logf("%s: %d failures in the median, and at most %d", name, failed[50], failed[99])
		if failed[50] > c.median {
			t.Fail()
		}
	}
}

func failures(n int, client string) *requests.Report {
	report := &requests.Report{Drawn: true}
	report.Classes[5] = n
	report.Name(requests.Failure{Route: "GET /", Status: 500, Client: client, Count: n})
	return report
}

func TestAStickyClientThatHasAlwaysFailedProvesNothing(t *testing.T) {
	j := &Judge{Sticky: true}
	j.Recall(&failures(5, "10.0.0.1").Counts)
	j.Steer(10)
	j.Add(time.Time{}, New, failures(10, "10.0.0.1"))
	if j.FinalFault() != None {
		t.Error("it is rejected for that client")
	}
	j.Add(time.Time{}, New, failures(20, "10.0.0.2"))
	if j.Fault() != Errors {
		t.Error("it is not rejected for another")
	}
}

func TestAllTheTrafficGivesSuspicionButNoVerdict(t *testing.T) {
	j := new(Judge)
	j.Steer(100)
	j.Add(time.Time{}, New, failures(1, ""))
	if j.Suspects() {
		t.Error("one failure is suspect")
	}
	j.Add(time.Time{}, New, failures(50, ""))
	if !j.Suspects() || j.FinalFault() != None {
		t.Errorf("suspects: %t, fault: %d", j.Suspects(), j.FinalFault())
	}
}
