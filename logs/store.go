package logs

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

const extension = ".log"

// Store is the logs in one home.
type Store struct {
	dir  string
	stem func(name string) string

	// A write holds mu for reading, so that a new follower sees every log at one moment.
	mu        sync.RWMutex
	followers []*follower

	registry sync.Mutex
	logs     map[string]*Log
	files    map[string]*shared // by path, as many instances may write to one
	captures map[*pipe]*Capture
}

type shared struct {
	file
	users int
}

// NewStore returns the store in home. It creates nothing until a line is written.
// stem turns an app's name into the start of a file name.
// Its result has no slash, and url.PathUnescape must reverse it.
func NewStore(home string, stem func(string) string) *Store {
	return &Store{
		dir:      filepath.Join(home, "logs"),
		stem:     stem,
		logs:     map[string]*Log{},
		files:    map[string]*shared{},
		captures: map[*pipe]*Capture{},
	}
}

// Path returns the file of an app, whatever characters its name has.
func (s *Store) Path(app string) string { return filepath.Join(s.dir, s.stem(app)+extension) }

// CopyPath returns the file for a copy of an app's output that has been given no path.
func (s *Store) CopyPath(name string) string {
	return filepath.Join(s.dir, "pm2", s.stem(name)+extension)
}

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

// Open returns the log of an app. Close must follow.
func (s *Store) Open(app string) *Log {
	l := &Log{
		store:   s,
		app:     app,
		file:    s.acquire(Copy{Path: s.Path(app), private: true}),
		outages: map[string]*outage{},
	}
	s.registry.Lock()
	defer s.registry.Unlock()
	s.logs[app] = l
	return l
}

func (s *Store) acquire(c Copy) *file {
	path := c.Path
	s.registry.Lock()
	defer s.registry.Unlock()
	if s.files[path] == nil {
		s.files[path] = &shared{file: file{path: path, private: c.private, runAsOwner: c.As}}
	}
	s.files[path].users++
	return &s.files[path].file
}

func (s *Store) release(f *file) {
	s.registry.Lock()
	defer s.registry.Unlock()
	s.files[f.path].users--
	if s.files[f.path].users == 0 {
		delete(s.files, f.path)
		f.close()
	}
}

// Flush empties an app's log and its copies, and deletes their archives.
func (s *Store) Flush(app string, copies ...Copy) (err error) {
	for _, c := range append(copies, Copy{Path: s.Path(app), private: true}) {
		f := s.acquire(c)
		err = errors.Join(err, f.flush())
		s.release(f)
	}
	return err
}

// Reopen closes and reopens every open file, which creates a new file for each that has been moved away.
func (s *Store) Reopen() (err error) {
	s.registry.Lock()
	defer s.registry.Unlock()
	for _, f := range s.files {
		f.mu.Lock()
		if f.handle != nil {
			f.release()
			err = errors.Join(err, f.check(0))
		}
		f.mu.Unlock()
	}
	return err
}

// Suspend stores all that has been read from the pipes and stops reading, so that the next daemon can continue there.
func (s *Store) Suspend() {
	s.registry.Lock()
	pipes := map[*Capture]bool{}
	for _, c := range s.captures {
		pipes[c] = true
	}
	s.registry.Unlock()
	for c := range pipes {
		c.suspend()
	}
}
