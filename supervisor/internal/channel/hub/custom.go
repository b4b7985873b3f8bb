package hub

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"gpm/ipc"
)

// These limits apply separately to the metrics, the actions and the options of one process.
const mostItems, longestName, longestItem = 256, 200, 4 << 10

// Custom keeps the metrics and actions that a process reports through tx2 or @pm2/io.
// It is safe for concurrent use. The zero value is empty.
type Custom struct {
	mu    sync.Mutex
	known *ipc.Custom // replaced, and never changed
}

// Hear notes a message from the process. It ignores a message of any other type.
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
		}
		whole = fits(len(next.Actions), name, data)
		if whole {
			next.Actions = append(slices.Clip(next.Actions), data)
		}
	}
	next.Dropped = next.Dropped || !whole
	s.known = &next
}

// Get returns what the process has reported, or nil if it has reported nothing.
func (s *Custom) Get() *ipc.Custom {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known
}

func fits(others int, name string, item json.RawMessage) bool {
	return others < mostItems && len(name) <= longestName && len(item) <= longestItem
}

// merge returns old with the items of data added. whole is false if an item did not fit.
func merge(old ipc.Values, data json.RawMessage) (merged ipc.Values, whole bool) {
	var items map[string]json.RawMessage
	_ = json.Unmarshal(data, &items) // Data that is not a JSON object has no items.
	merged = ipc.Values{}
	whole = true
	maps.Copy(merged, old)
	for _, name := range slices.Sorted(maps.Keys(items)) {
		delete(merged, name)
		if fits(len(merged), name, items[name]) {
			merged[name] = items[name]
		} else {
			whole = false
		}
	}
	return merged, whole
}
