package judge

import "math"

// ratios are how many times worse the new side may be.
var ratios = [...]float64{2, 4, 16, 256}

// evidence is a sequential test (arXiv 2205.14762). If the new side has the share s of the requests and is no worse,
// each bad event falls on it with chance s, whatever the database is doing. The odds against that may be read at
// any time, and then reach N with a chance of at most 1 in N.
type evidence [len(ratios)]float64 // logarithms

func (e *evidence) add(side Side, events int, share float64) {
	for i, ratio := range ratios {
		worse := ratio * share / (ratio*share + 1 - share)
		likelihood := worse / share
		if side == Old {
			likelihood = (1 - worse) / (1 - share)
		}
		e[i] += float64(events) * math.Log(likelihood)
	}
}

func (e *evidence) odds() (mean float64) {
	for _, logarithm := range e {
		mean += math.Exp(logarithm) / float64(len(e))
	}
	return mean
}

// alarm is a CUSUM chart: it rises while bad events come at more than about twice their usual rate.
type alarm float64

func (a *alarm) add(events, of int, usual float64) {
	const ratio = 4
	*a = max(*a+alarm(float64(events)*math.Log(ratio)-float64(of)*(ratio-1)*usual), 0)
}

func (a alarm) rings() bool { return a > 4 }
