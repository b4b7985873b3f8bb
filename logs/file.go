package logs

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// Rotation limits the size of a file. The zero value means no limit.
type Rotation struct {
	MaxSize  int64
	Retain   int // how many archives stay
	Compress bool
}

// checkInterval is how long a file that was moved or deleted may go unnoticed.
const checkInterval = time.Second

// file is a path to which lines are appended. It is opened when it is needed, and again after any failure.
type file struct {
	path       string
	private    bool // the file is in gpm's home, and only its owner may read it
	opened     func(*os.File)
	runAsOwner func(func() error) error

	mu       sync.Mutex
	rotation Rotation
	handle   *os.File
	info     os.FileInfo
	size     int64
	checked  time.Time
	unended  *pipe // the pipe whose unfinished line ends the file, if any

	archiving sync.Mutex
}

// asOwner runs work with the rights of the file's owner.
// A symbolic link that the owner has planted then cannot make a root daemon write elsewhere.
func (f *file) asOwner(work func() error) error {
	if f.runAsOwner == nil {
		return work()
	}
	return f.runAsOwner(work)
}

// open opens the file for appending. It never blocks: a named pipe with no reader is an error.
func (f *file) open() (handle *os.File, _ error) {
	folder := os.FileMode(0o755)
	mode := os.FileMode(0o644)
	if f.private {
		folder = 0o700
		mode = 0o600
	}
	err := f.asOwner(func() (err error) {
		if err = os.MkdirAll(filepath.Dir(f.path), folder); err == nil {
			handle, err = os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, mode)
		}
		return err
	})
	if err == nil && f.opened != nil {
		f.opened(handle)
	}
	return handle, err
}

func (f *file) rotateBy(rotation Rotation) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rotation = rotation
}

// create creates the file before its first line, so that a log shipper can find it.
// An error is ignored here, because the first write meets the same error and reports it.
func (f *file) create() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.check(0) != nil {
		f.release()
	}
}

// text holds lines from one pipe. The last line may lack its newline.
type text struct {
	lines []byte
	from  *pipe
	// continues is set if the first line is the rest of an earlier one. stamp is the length of its timestamp.
	continues bool
	stamp     int
}

// append returns the lines that it could not store.
func (f *file) append(lines []byte) (lost []byte, err error) { return f.appendText(text{lines: lines}) }

// appendText appends lines, and returns those that it could not store.
// It never joins the text of two pipes: if another pipe has interrupted a line, the rest starts on a new line.
func (f *file) appendText(t text) (lost []byte, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	lines := t.lines
	if f.unended != nil {
		err = f.check(0)
		if err == nil && f.unended != nil && f.unended != t.from {
			_, err = f.write([]byte{'\n'})
		}
	}
	rest := lines[t.stamp:]
	switch {
	case !t.continues:
	case f.unended == t.from:
		lines = rest
	case rest[0] == '\n': // The interruption has ended the line already.
		lines = rest[1:]
	}
	for len(lines) > 0 && err == nil {
		if err = f.check(len(lines)); err != nil {
			break
		}
		if part := f.fitting(lines); len(part) > 0 {
			var n int
			n, err = f.write(part)
			lines = lines[n:]
		} else {
			err = f.rotate()
		}
	}
	f.unended = nil
	if err != nil {
		f.release()
	} else if !bytes.HasSuffix(t.lines, []byte{'\n'}) {
		f.unended = t.from
	}
	return lines, err
}

// check makes sure that the open file is the one now at the path.
// It reads the size again before the coming bytes would cause a rotation, as another program may have truncated the
// file.
func (f *file) check(coming int) (err error) {
	if f.handle != nil && (time.Since(f.checked) > checkInterval || f.overflows(coming)) {
		if info, err := os.Stat(f.path); err != nil || !os.SameFile(info, f.info) {
			f.release()
		} else {
			f.size = info.Size()
			f.checked = time.Now()
		}
	}
	if f.handle != nil {
		return nil
	}
	if f.handle, err = f.open(); err != nil {
		return err
	}
	if f.info, err = f.handle.Stat(); err != nil {
		return err
	}
	f.size = f.info.Size()
	f.checked = time.Now()
	if f.size > 0 && f.torn() {
		_, err = f.write([]byte{'\n'})
	}
	return err
}

// torn reports whether the file ends in the middle of a line, as after a power cut.
func (f *file) torn() bool {
	reader, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer reader.Close()
	last := []byte{'\n'}
	_, _ = reader.ReadAt(last, f.size-1) // An unreadable file counts as whole.
	return last[0] != '\n'
}

func (f *file) overflows(coming int) bool {
	return f.rotation.MaxSize > 0 && f.info.Mode().IsRegular() && f.size+int64(coming) > f.rotation.MaxSize
}

// fitting returns the first lines that fit before a rotation. An empty file takes one line of any length.
func (f *file) fitting(lines []byte) []byte {
	if !f.overflows(len(lines)) {
		return lines
	}
	end := bytes.LastIndexByte(lines[:max(f.rotation.MaxSize-f.size, 0)], '\n') + 1
	if end == 0 && f.size == 0 {
		end = cmp.Or(bytes.IndexByte(lines, '\n')+1, len(lines))
	}
	return lines[:end]
}

// write appends lines. If a full disk cuts a line off, write removes the partial line.
func (f *file) write(lines []byte) (int, error) {
	if !f.info.Mode().IsRegular() {
		// A device without deadlines does not block either.
		_ = f.handle.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
	}
	n, err := f.handle.Write(lines)
	whole := n
	if err != nil {
		whole = bytes.LastIndexByte(lines[:n], '\n') + 1
	}
	f.size += int64(whole)
	if whole < n {
		if info, err := f.handle.Stat(); err == nil {
			_ = f.handle.Truncate(info.Size() - int64(n-whole)) // If this fails, the next open ends the line.
		}
	}
	return whole, err
}

func (f *file) rotate() error {
	f.release()
	if err := f.asOwner(func() error { return os.Rename(f.path, nextArchive(f.path)) }); err != nil {
		return err
	}
	if rotation := f.rotation; rotation.Compress {
		go f.tidy(rotation)
	} else {
		f.tidy(rotation)
	}
	return nil
}

func (f *file) release() {
	f.handle.Close()
	f.handle = nil
	f.unended = nil
}

// close closes the file. The next line opens it again.
func (f *file) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.release()
}

// flush empties the file, and deletes its archives.
func (f *file) flush() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tidy(Rotation{})
	f.release()
	info, err := os.Stat(f.path)
	if errors.Is(err, os.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	handle, err := f.open()
	if err != nil {
		return err
	}
	defer handle.Close()
	return handle.Truncate(0)
}
