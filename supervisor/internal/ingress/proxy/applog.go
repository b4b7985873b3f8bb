package proxy

import (
	"fmt"
	"sync"
	"time"

	"gpm/supervisor/internal/channel"
)

const (
	logPause = 100 * time.Millisecond
	// JSON may make a line twice as long, and a message is at most 1 MiB.
	batchSize = 128 << 10
	// mostPending is in bytes. Lines wait while no daemon runs.
	mostPending = 4 << 20
)

// appLog takes lines to an app's log, and never makes a request wait.
type appLog struct {
	send func(channel.Message) error

	mu         sync.Mutex
	lines      []string
	size, lost int
}

// printf adds a line. A line must be ASCII, so format a client's text with %+q.
func (l *appLog) printf(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size > mostPending {
		l.lost++
		return
	}
	if len(l.lines) == 0 {
		time.AfterFunc(logPause, l.flush)
	}
	l.lines = append(l.lines, line)
	l.size += len(line)
}

func (l *appLog) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.lines) > 0 {
		n, size := 0, 0
		for ; n < len(l.lines) && size < batchSize; n++ {
			size += len(l.lines[n])
		}
		if l.send(channel.Message{Type: channel.Log, ProxyFields: channel.ProxyFields{Lines: l.lines[:n]}}) != nil {
			time.AfterFunc(logPause, l.flush)
			return
		}
		l.lines = l.lines[n:]
		l.size -= size
		if l.lost > 0 {
			note := fmt.Sprintf("proxy: %d lines were lost, as the daemon did not take them", l.lost)
			l.lines = append(l.lines, note)
			l.size += len(note)
			l.lost = 0
		}
	}
	l.lines = nil
}
