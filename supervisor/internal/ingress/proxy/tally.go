package proxy

import (
	"cmp"
	"sync"
	"time"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/channel/requests"
)

// Counts are collected for this long before they are sent. A canary's failure is sent at once.
const reportPause, trialPause = 250 * time.Millisecond, 25 * time.Millisecond

// tally counts requests, and reports them in batches. No timer runs while there is nothing to report.
type tally struct {
	tell func(channel.Message)

	mu      sync.Mutex
	reports map[source]*requests.Report
}

type source struct {
	serial int
	drawn  bool
}

// of returns the report to which a source's requests are added. The caller must hold the lock.
func (t *tally) of(from source, inTrial bool) *requests.Report {
	if t.reports == nil {
		t.reports = map[source]*requests.Report{}
		if inTrial {
			time.AfterFunc(trialPause, t.flush)
		} else {
			time.AfterFunc(reportPause, t.flush)
		}
	}
	if t.reports[from] == nil {
		t.reports[from] = &requests.Report{Serial: from.serial, Drawn: from.drawn}
	}
	return t.reports[from]
}

func (e *exchange) source() source {
	if e.backend == nil {
		return source{}
	}
	return source{e.backend.Serial, e.drawn}
}

// count adds the last try of an exchange.
func (t *tally) count(e *exchange) {
	failed := requests.Failed(e.status)
	took := time.Since(cmp.Or(e.sent, e.began))
	if failed && e.onCanary {
		defer t.flush()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	report := t.of(e.source(), e.Percent > 0)
	report.Count(e.status, took)
	if failed {
		client, _ := e.client.MarshalText() // A client on a Unix socket has no address.
		route := e.request.Method + " " + e.request.URL.EscapedPath()
		report.Name(requests.Failure{Route: route, Status: e.status, Client: string(client), Count: 1})
	}
}

// await counts a try as overdue during a trial, unless answered is called in time.
func (t *tally) await(e *exchange) (answered func() bool) {
	if e.Percent == 0 {
		return func() bool { return true }
	}
	from := e.source()
	return time.AfterFunc(requests.Patience, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.of(from, true).Overdue++
	}).Stop
}

// flush sends under the lock, so that all counts have been sent when any call of flush returns.
func (t *tally) flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := channel.Message{Type: channel.Requests}
	for _, report := range t.reports {
		m.Reports = append(m.Reports, *report)
	}
	t.reports = nil
	if m.Reports != nil {
		t.tell(m)
	}
}
