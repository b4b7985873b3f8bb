package actor

import "sync"

// Mailbox is a queue for one receiver, whose senders never wait. In the zero value, Arrived is never ready.
type Mailbox[T any] struct {
	mu      sync.Mutex
	items   []T
	arrived chan struct{}
}

// NewMailbox returns an empty mailbox.
func NewMailbox[T any]() *Mailbox[T] { return &Mailbox[T]{arrived: make(chan struct{}, 1)} }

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

// Take removes and returns all items.
func (m *Mailbox[T]) Take() []T {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items = nil
	return items
}

// isEmpty reports whether there is nothing to take.
func (m *Mailbox[T]) isEmpty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.items) == 0
}
