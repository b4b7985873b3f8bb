package logs

import (
	"bytes"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const extension = ".log"

// Store is the logs in one home.
type Store struct {
	dir string

	// A write holds mu for reading, so that a new follower sees every log at one moment.
	mu        sync.RWMutex
	followers []*follower
}

// NewStore returns the store in home. It creates nothing until a line is written.
func NewStore(home string) *Store { return &Store{dir: filepath.Join(home, "logs")} }

// Path returns the file of an app, whatever characters its name has.
func (s *Store) Path(app string) string { return filepath.Join(s.dir, url.PathEscape(app)+extension) }

// Apps lists the apps that have a log, deleted ones too.
func (s *Store) Apps() (apps []string) {
	files, _ := os.ReadDir(s.dir) // Without the folder, there are none.
	for _, file := range files {
		escaped, isLog := strings.CutSuffix(file.Name(), extension)
		if app, err := url.PathUnescape(escaped); isLog && err == nil {
			apps = append(apps, app)
		}
	}
	return apps
}

// Log is the writing end of one app's log. It is safe for concurrent use.
type Log struct {
	store *Store
	app   string

	mu      sync.Mutex
	file    *os.File // nil until it is needed, and after a failure
	failing bool
}

// Open returns the log of an app.
func (s *Store) Open(app string) *Log { return &Log{store: s, app: app} }

// Close releases the file. A later line opens it again.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file.Close()
	l.file = nil
}

// Note adds a line of gpm's own.
func (l *Log) Note(instance int, text string) { l.write(instance, Notes, []byte(text+"\n")) }

var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// write stores lines, each of which ends in a newline. The time is taken under
// the lock, so that a file is in order of time.
func (l *Log) write(instance int, stream string, lines []byte) {
	l.store.mu.RLock()
	defer l.store.mu.RUnlock()
	l.mu.Lock()
	defer l.mu.Unlock()

	stamped, _ := scratch.Get().(*bytes.Buffer)
	defer scratch.Put(stamped)
	stamped.Reset()
	prefix := appendPrefix(make([]byte, 0, 64), time.Now(), instance, stream)
	for line := range bytes.Lines(lines) {
		stamped.Write(prefix)
		stamped.Write(line)
	}

	err := l.append(stamped.Bytes())
	if err != nil && !l.failing {
		log.Printf("%s: cannot write its log: %v", l.app, err)
	}
	l.failing = err != nil
	for _, f := range l.store.followers {
		f.offer(l.app, stamped.Bytes())
	}
}

func (l *Log) append(data []byte) (err error) {
	if l.file == nil {
		if err = os.MkdirAll(l.store.dir, 0o700); err == nil {
			l.file, err = os.OpenFile(l.store.Path(l.app), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		}
		if err != nil {
			return err
		}
	}
	if _, err = l.file.Write(data); err != nil {
		l.file.Close()
		l.file = nil
	}
	return err
}
