package actor

import "sync"

// Shared lets the callers that ask at the same time share one run of some work. Runs do not overlap.
// It is safe for concurrent use.
type Shared[T any] struct {
	mu      sync.Mutex
	next    func() (T, error)
	running sync.Mutex
}

// Do returns the result of a run that began after the call did. All callers must give the same work.
func (s *Shared[T]) Do(work func() (T, error)) (T, error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = sync.OnceValues(func() (T, error) {
			s.running.Lock()
			defer s.running.Unlock()
			s.mu.Lock()
			s.next = nil
			s.mu.Unlock()
			return work()
		})
	}
	run := s.next
	s.mu.Unlock()
	return run()
}
