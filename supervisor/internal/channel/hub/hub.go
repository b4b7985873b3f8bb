// Package hub carries an app's messages: config, broadcasts and calls.
// It works apart from the app's goroutine, and never waits for a child while it holds its lock.
package hub

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"gpm/supervisor/internal/channel"
)

// ErrNotListening means that a process has not asked for messages.
var ErrNotListening = errors.New("it does not listen for messages; in Node, call process.on('message')")

// Hub connects the processes of one app.
type Hub struct {
	mu       sync.Mutex
	changed  sync.Cond // a member may have become free
	members  []*Member
	config   []byte
	lastCall int64
	rotation int
	// unwritten has the lines of log4js that instance 0 has yet to get.
	unwritten []byte

	// These say whether a worker is worth waiting for.
	wanted   bool
	patience time.Duration
	lastJoin time.Time
	wakeApp  func(reason string) // nil unless the app sleeps
	// queued counts the maps whose next call waits for a worker to be free.
	queued int
}

// Member is one process.
type Member struct {
	hub   *Hub
	index int

	serving     bool
	subscribers []*channel.Conn
	calls       map[int64]*call
}

// New returns a hub without members.
func New() *Hub {
	h := &Hub{lastCall: time.Now().UnixMicro()} // A late reply to an earlier daemon matches no call.
	h.changed.L = &h.mu
	return h
}

// Join adds a process. Leave must follow.
func (h *Hub) Join(index int, started time.Time) *Member {
	h.mu.Lock()
	defer h.mu.Unlock()
	m := &Member{hub: h, index: index, calls: map[int64]*call{}}
	h.members = append(h.members, m)
	if started.After(h.lastJoin) {
		h.lastJoin = started
	}
	return m
}

// Leave removes a process whose connections have been closed.
func (m *Member) Leave() {
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	m.hub.members = slices.DeleteFunc(m.hub.members, func(other *Member) bool { return other == m })
}

// SetWorkers says which members take the calls of a map, whether the app is meant to run,
// and how long an instance may take to start. wakeApp is set while the app sleeps, and is called when a call comes.
func (h *Hub) SetWorkers(serving []*Member, wanted bool, patience time.Duration, wakeApp func(reason string)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, m := range h.members {
		m.serving = false
	}
	for _, m := range serving {
		m.serving = true
	}
	h.wanted = wanted
	h.patience = patience
	h.wakeApp = wakeApp
	h.changed.Broadcast()
}

// Subscribe has the app's messages sent on a connection, the config first.
func (m *Member) Subscribe(conn *channel.Conn) {
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	if slices.Contains(m.subscribers, conn) {
		return
	}
	m.subscribers = append(m.subscribers, conn)
	if m.hub.config != nil {
		conn.PostLatest(m.hub.config)
	}
	m.hub.flushToWriter()
	m.hub.changed.Broadcast()
}

// Unsubscribe stops sending the app's messages on a connection. Calls under way may still be answered.
func (m *Member) Unsubscribe(conn *channel.Conn) {
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	m.subscribers = slices.DeleteFunc(m.subscribers, func(other *channel.Conn) bool { return other == conn })
	m.hub.changed.Broadcast()
}

// Hear takes a line from a process, and reports whether it was for the hub.
func (m *Member) Hear(conn *channel.Conn, e channel.Envelope) bool {
	switch e.Type {
	case channel.Reply:
		id, _ := strconv.ParseInt(strings.Trim(string(e.ID), `"`), 10, 64)
		return m.settle(id, Answer{Data: e.Data, Error: e.Error})
	case channel.Broadcast:
		m.broadcast(conn, append(bytes.Clone(e.Line), '\n'))
		return true
	}
	isLogLine := string(e.Topic) == log4jsTopic && m.index != 0
	if isLogLine {
		m.hub.passToWriter(conn, e.Line)
	}
	return isLogLine
}

// broadcast queues a line for every sibling under one lock, so that every instance sees the same order.
func (m *Member) broadcast(from *channel.Conn, line []byte) {
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	var missed []int
	for _, sibling := range m.hub.members {
		if sibling != m && errors.Is(sibling.post(line), channel.ErrFull) {
			missed = append(missed, sibling.index)
		}
	}
	if missed != nil {
		from.Refuse("a broadcast did not reach instances that do not read their messages", missed)
	}
}

func (m *Member) post(line []byte) (err error) {
	if len(m.subscribers) == 0 {
		return ErrNotListening
	}
	for _, conn := range m.subscribers {
		if failure := conn.Post(line); failure != nil {
			err = failure
		}
	}
	return err
}

// Post queues a Line for the process.
func (m *Member) Post(line []byte) error {
	m.hub.mu.Lock()
	defer m.hub.mu.Unlock()
	return m.post(line)
}

// AwaitRead returns when the process has read all that was queued for it.
func (m *Member) AwaitRead(ctx context.Context) error {
	m.hub.mu.Lock()
	conns := slices.Clone(m.subscribers)
	m.hub.mu.Unlock()
	if len(conns) == 0 {
		return ErrNotListening
	}
	for _, conn := range conns {
		if err := conn.AwaitRead(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Configure sends a ConfigLine to every process that listens, now or later.
func (h *Hub) Configure(line []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.config = line
	for _, m := range h.members {
		for _, conn := range m.subscribers {
			conn.PostLatest(line)
		}
	}
}
