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

// While one job is slow, the results of the next wait for it. These bound them, and then no more jobs begin.
const (
	mostWaiting      = 1 << 14
	mostWaitingBytes = 32 << 20
)

// leastPatience covers the moment that a worker takes to reach a new daemon.
const leastPatience = time.Second

// Results receives those of a map. Flush says that no more are at hand for now.
type Results interface {
	Result(ipc.JobResult) error
	Flush() error
}

type job struct {
	line   int
	answer Answer
	done   chan struct{}
}

func (j *job) size() int { return len(j.answer.Data) + len(j.answer.Error) }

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
	context.AfterFunc(ctx, h.wake)
	p, jobs := &pool{hub: h, MapQuery: query, ctx: ctx}, make(chan *job, mostWaiting)
	var unread error
	go func() {
		defer close(jobs)
		unread = p.feed(input, jobs)
	}()
	for {
		j, more, err := receive(ctx, jobs, to)
		if err != nil {
			return err
		} else if !more {
			return unread
		}
		if _, _, err = receive(ctx, j.done, to); err == nil {
			err = to.Result(ipc.JobResult{Line: j.line, Data: j.answer.Data, Error: j.answer.Error})
		}
		if err != nil {
			return err
		}
		p.hold(-j.size())
	}
}

// receive flushes before it waits.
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

func (p *pool) hold(bytes int) {
	p.hub.mu.Lock()
	defer p.hub.mu.Unlock()
	if p.waiting > mostWaitingBytes {
		p.hub.changed.Broadcast()
	}
	p.waiting += bytes
}

func (p *pool) feed(input io.Reader, jobs chan<- *job) error {
	lines := bufio.NewReaderSize(input, ipc.MaxMessage)
	for number := 1; ; number++ {
		data, fault, err := readJob(lines)
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("cannot read line %d: %w", number, err)
		}
		if data != nil || fault != nil {
			j := &job{line: number, done: make(chan struct{})}
			if fault != nil {
				p.finish(j, failed(fault))
			} else if c, err := p.assign(data, true); err == nil {
				go func() { p.finish(j, p.follow(c, data)) }()
			} else {
				return fmt.Errorf("line %d and those after it were not run: %w", number, err)
			}
			select {
			case jobs <- j:
			case <-p.ctx.Done():
				return context.Cause(p.ctx)
			}
		}
		if err != nil {
			return nil
		}
	}
}

// readJob returns neither data nor a fault for a blank line.
func readJob(lines *bufio.Reader) (data []byte, fault, err error) {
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

func (p *pool) finish(j *job, answer Answer) {
	j.answer = answer
	p.hold(j.size())
	close(j.done)
}

// follow waits for a job's answer, and gives it to another worker if its own dies.
func (p *pool) follow(c *call, data []byte) Answer {
	for tries := 1; ; tries++ {
		answer := c.await(p.ctx, time.Duration(p.Timeout))
		if !answer.again {
			return answer
		} else if tries > p.Retries {
			return failed(fmt.Errorf("its worker failed on try %d, the last that --retries allows: %s",
				tries, ipc.Unquote(answer.Error)))
		}
		var err error
		if c, err = p.assign(data, false); err != nil {
			return failed(err)
		}
	}
}

// assign waits for a free worker.
// A job that is tried again may be the one that all results wait for, so it does not wait for them.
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
		} else if p.hub.knock != nil {
			p.hub.knock("a job has come")
		}
		if emptySince.IsZero() {
			emptySince = time.Now()
		}
		allowed := p.hub.lastJoin.Add(p.hub.patience).Sub(emptySince)
		left := min(max(allowed, leastPatience), p.hub.patience) - time.Since(emptySince)
		if !p.hub.wanted {
			return nil, errors.New("the app does not run; `gpm start` starts it")
		} else if left <= 0 {
			return nil, errors.New(
				"no instance is online and listens for messages; in Node, call process.on('message')")
		}
		alarm := time.AfterFunc(left, p.hub.wake)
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

// Jobs is how a hub's calls stand.
type Jobs struct {
	Waiting, InHand int
	// Serial differs from the last if any has begun since.
	Serial int64
	// Welcome is set if a process listens for them.
	Welcome bool
}

// Jobs is for now.
func (h *Hub) Jobs() Jobs {
	h.mu.Lock()
	defer h.mu.Unlock()
	jobs := Jobs{Waiting: h.queued, Serial: h.lastCall}
	for _, m := range h.members {
		jobs.InHand, jobs.Welcome = jobs.InHand+len(m.calls), jobs.Welcome || len(m.subscribers) > 0
	}
	return jobs
}

// leastBusy returns the worker with the fewest jobs, if it has room for one more; ties go round robin.
func (p *pool) leastBusy() (free *Member, hasWorkers bool) {
	p.hub.rotation++
	for i := range p.hub.members {
		if m := p.hub.members[(p.hub.rotation+i)%len(p.hub.members)]; m.serving && len(m.subscribers) > 0 {
			if hasWorkers = true; len(m.calls) < p.Concurrency && (free == nil || len(m.calls) < len(free.calls)) {
				free = m
			}
		}
	}
	return free, hasWorkers
}
