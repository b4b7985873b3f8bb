package hub

import (
	"slices"

	"gpm/supervisor/internal/channel"
)

// Under `pm2: true`, log4js has instance 0 write for all. With PM2, the module pm2-intercom carries the lines.
const (
	log4jsTopic = `"log4js:message"`
	// mostUnwritten is in bytes. Lines wait while instance 0 starts.
	mostUnwritten = 1 << 20
)

func (h *Hub) passToWriter(from *channel.Conn, line []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.unwritten)+len(line) > mostUnwritten {
		from.Refuse("instance 0 does not take the lines of log4js", []int{0})
		return
	}
	h.unwritten = append(append(h.unwritten, line...), '\n')
	h.flushToWriter()
}

// flushToWriter sends the waiting lines to the newest process at index 0 that listens. The caller holds the lock.
func (h *Hub) flushToWriter() {
	for _, m := range slices.Backward(h.members) {
		if m.index == 0 && h.unwritten != nil && m.post(h.unwritten) == nil {
			h.unwritten = nil
		}
	}
}
