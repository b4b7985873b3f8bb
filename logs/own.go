package logs

import (
	"os"

	"golang.org/x/sys/unix"
)

// DefaultRotation applies to a log whose app sets no rotation.
var DefaultRotation = Rotation{MaxSize: 50 << 20, Retain: 5}

// Own is gpm's own log, which the keeper and the daemon both write.
type Own struct{ file file }

// OpenOwn opens gpm's own log. It points standard error at the file after each rotation, so that a panic is logged too.
func OpenOwn(path string) *Own {
	return &Own{file{path: path, rotation: DefaultRotation, private: true, opened: func(handle *os.File) {
		_ = unix.Dup2(int(handle.Fd()), unix.Stderr) // After an error, standard error stays on the earlier file.
	}}}
}

// Write appends whole lines.
func (o *Own) Write(lines []byte) (int, error) {
	lost, err := o.file.append(lines)
	return len(lines) - len(lost), err
}

// Flush empties the log, and deletes its archives.
func (o *Own) Flush() error { return o.file.flush() }
