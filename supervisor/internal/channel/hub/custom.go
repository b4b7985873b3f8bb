package hub

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"gpm/ipc"
)

// These bound each of the metrics, the actions and the options of one process.
const mostItems, longestName, longestItem = 256, 200, 4 << 10

// Custom is safe for concurrent use. The zero value is empty.
type Custom struct {
	mu    sync.Mutex
	known *ipc.Custom // replaced, and never changed
}

// Hear takes any message.
func (s *Custom) Hear(messageType string, data json.RawMessage) {
	if !ipc.IsCustom(messageType) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var next ipc.Custom
	if s.known != nil {
		next = *s.known
	}
	whole := true
	switch messageType {
	case ipc.CustomMetrics:
		next.Metrics, whole = merge(next.Metrics, data)
	case ipc.CustomOptions:
		next.Options, whole = merge(next.Options, data)
	case ipc.CustomAction:
		name := ipc.ActionName(data)
		if name == "" || slices.Contains(next.ActionNames(), name) {
			return
		} else if whole = fits(len(next.Actions), name, data); whole {
			next.Actions = append(slices.Clip(next.Actions), data)
		}
	}
	next.Dropped = next.Dropped || !whole
	s.known = &next
}

// Get returns nil until something has been heard.
func (s *Custom) Get() *ipc.Custom {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known
}

func fits(others int, name string, item json.RawMessage) bool {
	return others < mostItems && len(name) <= longestName && len(item) <= longestItem
}

func merge(old ipc.Values, data json.RawMessage) (merged ipc.Values, whole bool) {
	var items map[string]json.RawMessage
	_ = json.Unmarshal(data, &items) // What is no table has no items.
	merged, whole = ipc.Values{}, true
	maps.Copy(merged, old)
	for _, name := range slices.Sorted(maps.Keys(items)) {
		if delete(merged, name); fits(len(merged), name, items[name]) {
			merged[name] = items[name]
		} else {
			whole = false
		}
	}
	return merged, whole
}
