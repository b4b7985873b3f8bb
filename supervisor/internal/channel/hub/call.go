package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
)

// envelopeSize is what a call adds to its data.
const envelopeSize = len(`{"type":"call","id":1234567890123456,"data":}`)

var errDied = errors.New("it ended before it had replied")

// Answer has Data or an Error.
type Answer struct {
	Data, Error json.RawMessage
	again       bool // the process has died, so the call may go to another
}

// failed returns the answer for a failure that gpm has seen.
func failed(err error) Answer { return Answer{Error: ipc.Quote(err.Error())} }

type call struct {
	member   *Member
	id       int64
	conn     *channel.Conn
	answered chan Answer
}

// CallData returns a value as the data of a call, unless it is not JSON, or too long.
func CallData(value []byte) ([]byte, error) {
	line, err := ipc.MessageLine(value)
	if err != nil {
		return nil, err
	}
	if len(line)-1+envelopeSize > ipc.MaxMessage {
		return nil, ipc.ErrTooLong
	}
	return line[:len(line)-1], nil
}

// Call sends CallData to the process, and waits for its reply.
func (m *Member) Call(ctx context.Context, data []byte, timeout time.Duration) Answer {
	m.hub.mu.Lock()
	c, err := m.begin(data)
	m.hub.mu.Unlock()
	if err != nil {
		return failed(err)
	}
	return c.await(ctx, timeout)
}

// begin sends a call. It asks only the first of a process's listeners, so that the work is done once.
func (m *Member) begin(data []byte) (*call, error) {
	if len(m.subscribers) == 0 {
		return nil, ErrNotListening
	}
	m.hub.lastCall++
	c := &call{member: m, id: m.hub.lastCall, conn: m.subscribers[0], answered: make(chan Answer, 1)}
	if err := c.conn.Post(fmt.Appendf(nil, `{"type":"call","id":%d,"data":%s}`+"\n", c.id, data)); err != nil {
		return nil, err
	}
	m.calls[c.id] = c
	return c, nil
}

// await waits for the call's answer. A timeout of zero is no limit.
func (c *call) await(ctx context.Context, timeout time.Duration) Answer {
	var late <-chan time.Time
	if timeout > 0 {
		late = time.After(timeout)
	}
	select {
	case answer := <-c.answered:
		return answer
	case <-late:
		c.member.settle(c.id,
			failed(fmt.Errorf("it did not reply within %s; raise --timeout if it needs longer", timeout)))
	case <-ctx.Done():
		c.member.settle(c.id, failed(context.Cause(ctx)))
	}
	return <-c.answered
}

// settle ends a call with an answer, and reports whether the call was still open.
func (m *Member) settle(id int64, answer Answer) bool {
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	c := m.calls[id]
	if c != nil {
		c.end(answer)
	}
	return c != nil
}

func (c *call) end(answer Answer) {
	if answer.Error != nil && string(answer.Error) != "null" {
		answer.Data = nil
	} else {
		answer.Error = nil
		if answer.Data == nil {
			answer.Data = json.RawMessage("null")
		}
	}
	delete(c.member.calls, c.id)
	c.answered <- answer
	c.member.hub.changed.Broadcast()
}

// HangUp fails the calls on a connection that has ended. The cause may be nil.
func (m *Member) HangUp(conn *channel.Conn, cause error) {
	m.Unsubscribe(conn)
	answer := failed(errDied)
	if cause != nil {
		answer = failed(cause)
	}
	answer.again = true
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	for _, c := range m.calls {
		if c.conn == conn {
			c.end(answer)
			m.hub.lastJoin = time.Now() // The process's replacement is on its way.
		}
	}
}

// Busy reports whether the process has a call to answer.
func (m *Member) Busy() bool {
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	return len(m.calls) > 0
}

// AwaitIdle returns when the process has no call to answer, or ctx has ended.
func (m *Member) AwaitIdle(ctx context.Context) {
	stop := context.AfterFunc(ctx, m.hub.wakeWaiters)
	defer stop()
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	for len(m.calls) > 0 && ctx.Err() == nil {
		m.hub.changed.Wait()
	}
}

func (h *Hub) wakeWaiters() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changed.Broadcast()
}
