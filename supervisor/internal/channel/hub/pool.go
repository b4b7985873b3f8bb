package hub

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"gpm/ipc"
)

// While one call is slow, the results of later calls wait for it. At these limits, no further call begins.
const (
	mostWaiting      = 1 << 14
	mostWaitingBytes = 32 << 20
)

// leastPatience covers the moment that a worker takes to reach a new daemon.
const leastPatience = time.Second

// Results receives the results of a map. Flush says that no further result is ready yet.
type Results interface {
	Result(ipc.JobResult) error
	Flush() error
}

// lineCall is the call for one line of a map's input.
type lineCall struct {
	line   int
	answer Answer
	done   chan struct{}
}

func (item *lineCall) size() int { return len(item.answer.Data) + len(item.answer.Error) }

// pool is one map under way.
type pool struct {
	hub *Hub
	ipc.MapQuery
	ctx     context.Context
	waiting int // bytes, under the hub's lock
}

// Map has each line of input answered by a free member, and passes on the results in order.
// An error means that there are no results for the rest of the lines.
func (h *Hub) Map(ctx context.Context, query ipc.MapQuery, input io.Reader, to Results) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, h.wakeWaiters)
	p := &pool{hub: h, MapQuery: query, ctx: ctx}
	calls := make(chan *lineCall, mostWaiting)
	var unread error
	go func() {
		defer close(calls)
		unread = p.feed(input, calls)
	}()
	for {
		item, more, err := receive(ctx, calls, to)
		if err != nil {
			return err
		}
		if !more {
			return unread
		}
		if _, _, err = receive(ctx, item.done, to); err == nil {
			err = to.Result(ipc.JobResult{Line: item.line, Data: item.answer.Data, Error: item.answer.Error})
		}
		if err != nil {
			return err
		}
		p.hold(-item.size())
	}
}

// receive takes the next value from a channel. It flushes the results before it waits.
func receive[T any](ctx context.Context, from <-chan T, to Results) (item T, more bool, err error) {
	select {
	case item, more = <-from:
		return item, more, nil
	default:
	}
	if err := to.Flush(); err != nil {
		return item, false, err
	}
	select {
	case item, more = <-from:
		return item, more, nil
	case <-ctx.Done():
		return item, false, context.Cause(ctx)
	}
}

// hold adds to the count of bytes in results that wait for their turn.
func (p *pool) hold(bytes int) {
	p.hub.mu.Lock()
	defer p.hub.mu.Unlock()
	if p.waiting > mostWaitingBytes {
		p.hub.changed.Broadcast()
	}
	p.waiting += bytes
}

func (p *pool) feed(input io.Reader, calls chan<- *lineCall) error {
	lines := bufio.NewReaderSize(input, ipc.MaxMessage)
	for number := 1; ; number++ {
		data, fault, err := readCall(lines)
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("cannot read line %d: %w", number, err)
		}
		if data != nil || fault != nil {
			item := &lineCall{line: number, done: make(chan struct{})}
			if fault != nil {
				p.finish(item, failed(fault))
			} else if c, err := p.assign(data, true); err == nil {
				go func() { p.finish(item, p.follow(c, data)) }()
			} else {
				return fmt.Errorf("line %d and those after it were not run: %w", number, err)
			}
			select {
			case calls <- item:
			case <-p.ctx.Done():
				return context.Cause(p.ctx)
			}
		}
		if err != nil {
			return nil
		}
	}
}

// readCall returns neither data nor a fault for a blank line.
func readCall(lines *bufio.Reader) (data []byte, fault, err error) {
	line, err := lines.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		fault = ipc.ErrTooLong
		_, err = lines.ReadSlice('\n')
	}
	if fault == nil && len(bytes.TrimSpace(line)) > 0 {
		data, fault = CallData(line)
	}
	return data, fault, err
}

func (p *pool) finish(item *lineCall, answer Answer) {
	item.answer = answer
	p.hold(item.size())
	close(item.done)
}

// follow waits for a call's answer, and gives the call to another worker if its worker dies.
func (p *pool) follow(c *call, data []byte) Answer {
	for tries := 1; ; tries++ {
		answer := c.await(p.ctx, time.Duration(p.Timeout))
		if !answer.again {
			return answer
		}
		if tries > p.Retries {
			return failed(fmt.Errorf("its worker failed on try %d, the last that --retries allows: %s",
				tries, ipc.Unquote(answer.Error)))
		}
		var err error
		if c, err = p.assign(data, false); err != nil {
			return failed(err)
		}
	}
}

// assign waits for a free worker, and begins the call there.
// Only a fresh call waits for held results to leave: a call that is tried again may be what they wait for.
func (p *pool) assign(data []byte, fresh bool) (*call, error) {
	p.hub.mu.Lock()
	defer p.hub.mu.Unlock()
	for emptySince := (time.Time{}); p.ctx.Err() == nil; {
		free, hasWorkers := p.leastBusy()
		if free != nil && (!fresh || p.waiting <= mostWaitingBytes) {
			if c, err := free.begin(data); err == nil || len(free.calls) == 0 {
				return c, err
			}
		}
		if hasWorkers {
			emptySince = time.Time{}
			p.awaitWorker(free == nil)
			continue
		}
		if p.hub.wakeApp != nil {
			p.hub.wakeApp("a call has come")
		}
		if emptySince.IsZero() {
			emptySince = time.Now()
		}
		allowed := p.hub.lastJoin.Add(p.hub.patience).Sub(emptySince)
		left := min(max(allowed, leastPatience), p.hub.patience) - time.Since(emptySince)
		if !p.hub.wanted {
			return nil, errors.New("the app does not run; `gpm start` starts it")
		}
		if left <= 0 {
			return nil, errors.New(
				"no instance is online and listens for messages; in Node, call process.on('message')")
		}
		alarm := time.AfterFunc(left, p.hub.wakeWaiters)
		p.hub.changed.Wait()
		alarm.Stop()
	}
	return nil, context.Cause(p.ctx)
}

func (p *pool) awaitWorker(allBusy bool) {
	if allBusy {
		p.hub.queued++
		defer func() { p.hub.queued-- }()
	}
	p.hub.changed.Wait()
}

// Calls describes the calls of a hub at one moment.
type Calls struct {
	Waiting, InHand int
	// Serial changes whenever a call begins.
	Serial int64
	// Welcome is set if any process listens for calls.
	Welcome bool
}

// Calls returns the current numbers of queued and running calls.
func (h *Hub) Calls() Calls {
	h.mu.Lock()
	defer h.mu.Unlock()
	calls := Calls{Waiting: h.queued, Serial: h.lastCall}
	for _, m := range h.members {
		calls.InHand += len(m.calls)
		calls.Welcome = calls.Welcome || len(m.subscribers) > 0
	}
	return calls
}

// leastBusy returns the worker with the fewest calls, if it has room for one more; ties go round robin.
func (p *pool) leastBusy() (free *Member, hasWorkers bool) {
	p.hub.rotation++
	for i := range p.hub.members {
		m := p.hub.members[(p.hub.rotation+i)%len(p.hub.members)]
		if !m.serving || len(m.subscribers) == 0 {
			continue
		}
		hasWorkers = true
		if len(m.calls) < p.Concurrency && (free == nil || len(m.calls) < len(free.calls)) {
			free = m
		}
	}
	return free, hasWorkers
}
