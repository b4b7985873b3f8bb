package judge

import "math"

// ratios are the hypotheses that are tested: how many times more often bad events happen on the new side.
var ratios = [...]float64{2, 4, 16, 256}

// evidence is a sequential test (arXiv 2205.14762).
// Suppose that the new side gets the share s of the requests and is no worse than the old side.
// Then each bad event falls on the new side with chance s, even while something that both sides use, such as a
// database, is failing.
// In that case the odds reach N with a chance of at most 1 in N, however often they are read.
// Each element is the logarithm of the likelihood ratio for one of the ratios.
type evidence [len(ratios)]float64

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

// alarm is a CUSUM chart. Its value rises while bad events come at more than about twice their usual rate.
type alarm float64

func (a *alarm) add(events, of int, usual float64) {
	const ratio = 4
	*a = max(*a+alarm(float64(events)*math.Log(ratio)-float64(of)*(ratio-1)*usual), 0)
}

func (a alarm) rings() bool { return a > 4 }
