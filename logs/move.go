package logs

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// Move renames an app's log and its archives. The logs of both names must be closed.
// A log that a deleted app has left under the new name becomes an archive.
// If a call is interrupted, a second call completes the move.
func (s *Store) Move(from, to string) (err error) {
	s.mu.Lock() // No reader may see a half-finished move.
	defer s.mu.Unlock()
	old := s.Path(from)
	next := s.Path(to)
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
