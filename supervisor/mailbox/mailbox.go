// Package mailbox is a queue whose senders never wait.
package mailbox

import "sync"

// Mailbox holds items for one receiver.
type Mailbox[T any] struct {
	mu      sync.Mutex
	items   []T
	closed  bool
	arrived chan struct{}
}

// New returns an empty mailbox.
func New[T any]() *Mailbox[T] { return &Mailbox[T]{arrived: make(chan struct{}, 1)} }

// Post adds an item, unless the mailbox is closed.
func (m *Mailbox[T]) Post(item T) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return false
	}
	m.items = append(m.items, item)
	select {
	case m.arrived <- struct{}{}:
	default:
	}
	return true
}

// Arrived is ready when there may be something to take.
func (m *Mailbox[T]) Arrived() <-chan struct{} { return m.arrived }

// Take empties the mailbox.
func (m *Mailbox[T]) Take() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items = nil
	return items
}

// CloseIfEmpty closes the mailbox, unless an item waits in it.
func (m *Mailbox[T]) CloseIfEmpty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = len(m.items) == 0
	return m.closed
}

// Empty reports whether there is nothing to take.
func (m *Mailbox[T]) Empty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.items) == 0
}
