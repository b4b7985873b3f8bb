package logs

import (
	"os"

	"golang.org/x/sys/unix"
)

// DefaultRotation bounds a log for which nothing else is set.
var DefaultRotation = Rotation{MaxSize: 50 << 20, Retain: 5}

// Own is gpm's own log, which the keeper and the daemon both write.
type Own struct{ file file }

// OpenOwn has standard error follow the file through its rotations, so that a panic is found in it too.
func OpenOwn(path string) *Own {
	return &Own{file{path: path, rotation: DefaultRotation, private: true, opened: func(handle *os.File) {
		_ = unix.Dup2(int(handle.Fd()), unix.Stderr) // It stays on the earlier file.
	}}}
}

// Write takes whole lines.
func (o *Own) Write(lines []byte) (int, error) {
	lost, err := o.file.append(lines)
	return len(lines) - len(lost), err
}

// Flush empties the log, and deletes its archives.
func (o *Own) Flush() error { return o.file.flush() }
