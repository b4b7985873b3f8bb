package model

import (
	"slices"
	"sync"
)

// highestID bounds what a saved file can make the daemon allocate.
const highestID = 1 << 24

// IDs numbers the instances of all apps. It is safe for concurrent use.
type IDs struct {
	mu   sync.Mutex
	used []bool // the last one is
}

// claim takes an id that an instance had before, or a new one if that is in use.
func (ids *IDs) claim(id int) int {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if id < 0 || id > highestID || id < len(ids.used) && ids.used[id] {
		id = len(ids.used)
	}
	ids.used = append(ids.used, make([]bool, max(id+1-len(ids.used), 0))...)
	ids.used[id] = true
	return id
}

// take returns the first of n new ids.
// They follow the highest in use, so that none changes its meaning while a later one lives.
func (ids *IDs) take(n int) (first int) {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	first = len(ids.used)
	ids.used = append(ids.used, slices.Repeat([]bool{true}, n)...)
	return first
}

func (ids *IDs) release(slots Slots) {
	ids.mu.Lock()
	defer ids.mu.Unlock()
	for _, s := range slots {
		ids.used[s.ID] = false
	}
	for len(ids.used) > 0 && !ids.used[len(ids.used)-1] {
		ids.used = ids.used[:len(ids.used)-1]
	}
}
