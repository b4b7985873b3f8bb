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
	used []bool // Trailing free ids are trimmed, so the last entry is always true.
}

// claim takes the id that an instance had before, or a new id if the old id is in use.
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
// The new ids follow the highest id in use, so a free id is not given out again while a higher id is in use.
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
