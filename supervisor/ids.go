package supervisor

import (
	"slices"
)

// highestID bounds what a saved file can make the daemon allocate.
const highestID = 1 << 24

// claimID takes an id that an instance had before, or a new one if that is in use.
func (s *Supervisor) claimID(id int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id < 0 || id > highestID || id < len(s.ids) && s.ids[id] {
		id = len(s.ids)
	}
	s.ids = append(s.ids, make([]bool, max(id+1-len(s.ids), 0))...)
	s.ids[id] = true
	return id
}

// takeIDs returns the first of n new ids. They follow the highest in use, so that none changes its meaning while a later one lives.
func (s *Supervisor) takeIDs(n int) (first int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first = len(s.ids)
	s.ids = append(s.ids, slices.Repeat([]bool{true}, n)...)
	return first
}

func (s *Supervisor) releaseIDs(slots []*slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, released := range slots {
		s.ids[released.ID] = false
	}
	for len(s.ids) > 0 && !s.ids[len(s.ids)-1] {
		s.ids = s.ids[:len(s.ids)-1]
	}
}
