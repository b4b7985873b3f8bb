package proxy

import (
	"fmt"
	"sync"
	"time"

	"gpm/supervisor/internal/channel"
)

const (
	journalPause = 100 * time.Millisecond
	// JSON may make a line twice as long, and a message is at most 1 MiB.
	batchSize = 128 << 10
	// mostPending is in bytes. Lines wait while no daemon runs.
	mostPending = 4 << 20
)

// journal takes lines to an app's log, and never makes a request wait.
type journal struct {
	send func(channel.Message) error

	mu         sync.Mutex
	lines      []string
	size, lost int
}

// printf is for ASCII, so a client's text goes in by %+q.
func (j *journal) printf(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.size > mostPending {
		j.lost++
		return
	} else if len(j.lines) == 0 {
		time.AfterFunc(journalPause, j.flush)
	}
	j.lines, j.size = append(j.lines, line), j.size+len(line)
}

func (j *journal) flush() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for len(j.lines) > 0 {
		n, size := 0, 0
		for ; n < len(j.lines) && size < batchSize; n++ {
			size += len(j.lines[n])
		}
		if j.send(channel.Message{Type: channel.Log, Lines: j.lines[:n]}) != nil {
			time.AfterFunc(journalPause, j.flush)
			return
		}
		if j.lines, j.size = j.lines[n:], j.size-size; j.lost > 0 {
			note := fmt.Sprintf("proxy: %d lines were lost, as the daemon did not take them", j.lost)
			j.lines, j.size, j.lost = append(j.lines, note), j.size+len(note), 0
		}
	}
	j.lines = nil
}
