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

// Rotation bounds a file. The zero value lets it grow.
type Rotation struct {
	MaxSize  int64
	Retain   int // how many archives stay
	Compress bool
}

// checkInterval is how long a file that was moved or deleted may go unnoticed.
const checkInterval = time.Second

// file is a path to which lines are appended. It is opened when it is needed, and again after any failure.
type file struct {
	path    string
	private bool // it is in gpm's home, and not for other programs to read
	opened  func(*os.File)
	lend    func(func() error) error

	mu       sync.Mutex
	rotation Rotation
	handle   *os.File
	info     os.FileInfo
	size     int64
	checked  time.Time
	unended  *pipe // whose line it ends in the middle of

	archiving sync.Mutex
}

// asOwner keeps a link that the file's owner has planted from leading a root daemon anywhere else.
func (f *file) asOwner(work func() error) error {
	if f.lend == nil {
		return work()
	}
	return f.lend(work)
}

// open fails for a pipe that nobody reads, and does not block.
func (f *file) open() (handle *os.File, _ error) {
	folder, mode := os.FileMode(0o755), os.FileMode(0o644)
	if f.private {
		folder, mode = 0o700, 0o600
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

// create lets a shipper find the file before its first line, which meets any failure again.
func (f *file) create() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.check(0) != nil {
		f.release()
	}
}

// text is lines of one pipe. The last may lack its end.
type text struct {
	lines []byte
	from  *pipe
	// continues is set if the first is the rest of one, and stamp is the length of what stands before it.
	continues bool
	stamp     int
}

// append returns the lines that it could not store.
func (f *file) append(lines []byte) (lost []byte, err error) { return f.appendText(text{lines: lines}) }

// appendText never joins the lines of two pipes: the rest of one that another has cut off begins a line.
func (f *file) appendText(t text) (lost []byte, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	lines := t.lines
	if f.unended != nil {
		if err = f.check(0); err == nil && f.unended != nil && f.unended != t.from {
			_, err = f.write([]byte{'\n'})
		}
	}
	switch rest := lines[t.stamp:]; {
	case !t.continues:
	case f.unended == t.from:
		lines = rest
	case rest[0] == '\n': // It has had that.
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
	if f.unended = nil; err != nil {
		f.release()
	} else if !bytes.HasSuffix(t.lines, []byte{'\n'}) {
		f.unended = t.from
	}
	return lines, err
}

// check has the file that is now at the path open, and knows its true size before that decides anything.
func (f *file) check(coming int) (err error) {
	if f.handle != nil && (time.Since(f.checked) > checkInterval || f.overflows(coming)) {
		if info, err := os.Stat(f.path); err != nil || !os.SameFile(info, f.info) {
			f.release()
		} else {
			f.size, f.checked = info.Size(), time.Now()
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
	if f.size, f.checked = f.info.Size(), time.Now(); f.size > 0 && f.torn() {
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
	_, _ = reader.ReadAt(last, f.size-1) // What cannot be read is left as it is.
	return last[0] != '\n'
}

func (f *file) overflows(coming int) bool {
	return f.rotation.MaxSize > 0 && f.info.Mode().IsRegular() && f.size+int64(coming) > f.rotation.MaxSize
}

// fitting returns the first lines that there is room for. An empty file has room for one of any length.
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

// write takes back the part of a line that a full disk has cut off.
func (f *file) write(lines []byte) (int, error) {
	if !f.info.Mode().IsRegular() {
		_ = f.handle.SetWriteDeadline(time.Now().Add(10 * time.Millisecond)) // A device that has none does not wait.
	}
	n, err := f.handle.Write(lines)
	whole := n
	if err != nil {
		whole = bytes.LastIndexByte(lines[:n], '\n') + 1
	}
	if f.size += int64(whole); whole < n {
		if info, err := f.handle.Stat(); err == nil {
			_ = f.handle.Truncate(info.Size() - int64(n-whole)) // Otherwise the next opening ends the line.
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
	f.handle, f.unended = nil, nil
}

// close lets go of the file until the next line.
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
