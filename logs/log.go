package logs

import (
	"bytes"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"
)

// Log is the writing end of one app's log. It is safe for concurrent use.
type Log struct {
	store *Store
	app   string
	file  *file

	mu      sync.Mutex
	lost    int
	outages map[string]*outage // by path
}

// outage is a period during which a file cannot be written.
type outage struct {
	cause error
	lost  int
}

// RotateBy sets when the log is rotated, and how many archives are kept.
func (l *Log) RotateBy(rotation Rotation) { l.file.rotateBy(rotation) }

// Close releases the file. No line may follow.
func (l *Log) Close() {
	l.store.release(l.file)
	l.store.registry.Lock()
	defer l.store.registry.Unlock()
	if l.store.logs[l.app] == l {
		delete(l.store.logs, l.app)
	}
}

// Lost returns how many lines did not reach a file, and the cause if writes are still failing.
func (l *Log) Lost() (lines int, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, o := range l.outages {
		cause = o.cause
	}
	return l.lost, cause
}

// Note adds a line of gpm's own.
func (l *Log) Note(instance int, text string) {
	// Escape newlines, so that text which the note quotes cannot pass for another note.
	l.write(instance, Notes, []byte(strings.ReplaceAll(text, "\n", `\n`)+"\n"), true)
}

var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// write passes complete lines to the followers, and stores them if keep is set.
// The time is taken under the lock, so that a file is in order of time.
func (l *Log) write(instance int, stream string, lines []byte, keep bool) {
	l.store.mu.RLock()
	defer l.store.mu.RUnlock()
	if !keep && len(l.store.followers) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stamp(instance, stream, lines, func(stamped []byte) {
		if keep {
			lost, err := l.file.append(stamped)
			defer l.recordLoss(l.file, lost, err)
		}
		l.offer(stamped)
	})
}

func (l *Log) stamp(instance int, stream string, lines []byte, use func(stamped []byte)) {
	stamped, _ := scratch.Get().(*bytes.Buffer)
	defer scratch.Put(stamped)
	stamped.Reset()
	prefixLines(stamped, appendPrefix(make([]byte, 0, 64), time.Now(), instance, stream), lines)
	use(stamped.Bytes())
}

func prefixLines(to *bytes.Buffer, prefix, lines []byte) {
	for line := range bytes.Lines(lines) {
		to.Write(prefix)
		to.Write(line)
	}
}

func (l *Log) offer(stamped []byte) {
	for _, f := range l.store.followers {
		f.offer(l.app, stamped)
	}
}

// copy writes to one of the app's copies, and records any loss.
func (l *Log) copy(to *file, t text) {
	lost, err := to.appendText(t)
	l.store.mu.RLock()
	defer l.store.mu.RUnlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recordLoss(to, lost, err)
}

// recordLoss counts what a write has lost, and notes the beginning and the end of an outage.
func (l *Log) recordLoss(f *file, lost []byte, err error) {
	o := l.outages[f.path]
	switch {
	case err == nil && o == nil:
		return
	case err == nil:
		delete(l.outages, f.path)
		l.reportOutage(fmt.Sprintf("%s is written again; %d lines were lost: %v", f.path, o.lost, o.cause))
		return
	case o == nil:
		o = new(outage)
		l.outages[f.path] = o
		l.reportOutage(fmt.Sprintf("lines are being lost, and the app goes on: %v", err))
	}
	count := bytes.Count(lost, []byte{'\n'})
	o.cause = err
	o.lost += count
	l.lost += count
}

// reportOutage writes a note to gpm's log, to the followers, and to the app's log if that can be written.
func (l *Log) reportOutage(text string) {
	log.Printf("%s: %s", l.app, text)
	l.stamp(NoInstance, Notes, []byte(text+"\n"), func(stamped []byte) {
		_, _ = l.file.append(stamped)
		l.offer(stamped)
	})
}
