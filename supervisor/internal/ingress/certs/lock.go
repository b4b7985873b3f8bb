package certs

import (
	"context"
	"sync"
)

// contextLock is a lock whose waiters give up when their context ends. The zero value is free.
type contextLock struct {
	once  sync.Once
	taken chan struct{}
}

func (t *contextLock) take(ctx context.Context) error {
	t.once.Do(func() { t.taken = make(chan struct{}, 1) })
	select {
	case t.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *contextLock) release() { <-t.taken }
