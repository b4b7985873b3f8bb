package logs

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// Move gives an app's log and its archives to its new name. Neither log may be open.
// One that a deleted app has left under that name becomes an archive. A second call completes one that was cut short.
func (s *Store) Move(from, to string) (err error) {
	s.mu.Lock() // No reader sees half of it.
	defer s.mu.Unlock()
	old, next := s.Path(from), s.Path(to)
	move := func(from, to string) {
		if failure := os.Rename(from, to); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	for _, archive := range archivesOf(old) {
		moved := next + strings.TrimPrefix(archive, old)
		move(archive, moved)
		move(archive+compressed, moved+compressed)
	}
	if _, missing := os.Lstat(old); missing != nil {
		return err
	}
	if left, missing := os.Lstat(next); missing == nil {
		move(next, next+left.ModTime().UTC().Format(archiveLayout))
	}
	if err == nil {
		move(old, next)
	}
	return err
}
