// Package mailbox is a queue whose senders never wait.
package mailbox

import "sync"

// Mailbox holds items for one receiver. The zero value is one whose Arrived is never ready.
type Mailbox[T any] struct {
	mu      sync.Mutex
	items   []T
	arrived chan struct{}
}

// New returns an empty mailbox.
func New[T any]() *Mailbox[T] { return &Mailbox[T]{arrived: make(chan struct{}, 1)} }

// Post adds an item.
func (m *Mailbox[T]) Post(item T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items = append(m.items, item)
	select {
	case m.arrived <- struct{}{}:
	default:
	}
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

// Empty reports whether there is nothing to take.
func (m *Mailbox[T]) Empty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.items) == 0
}
