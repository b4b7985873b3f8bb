package logs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sort"
	"strings"
	"syscall"
)

// history is one app's archives and log as they were at one moment, read as one file.
type history struct {
	app   string
	files []*os.File
	sizes []int64

	parts []part
	ends  []int64 // the offset at which each part ends
	size  int64
}

type part struct {
	io.ReaderAt
	size int64
}

// add opens a log or an archive, or its .gz if it has been compressed meanwhile.
// A file that has gone is left out. So is a pipe or a device, such as a link to /dev/null, which has no history.
func (h *history) add(path string) error {
	file, err := openRegular(path)
	if errors.Is(err, os.ErrNotExist) {
		file, err = openRegular(path + compressed)
	}
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, errNotRegular) {
		return nil
	}
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	h.files, h.sizes = append(h.files, file), append(h.sizes, size)
	return err
}

// openRegular opens a file for reading. It refuses a pipe or a device, which would block every other log too.
func openRegular(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s %w", path, errNotRegular)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

var errNotRegular = errors.New("is not a regular file")

// index builds the list of parts. It must be called before the first read.
func (h *history) index() {
	cache := new(inflated)
	for i, file := range h.files {
		if strings.HasSuffix(file.Name(), compressed) {
			h.parts = append(h.parts, membersOf(file, cache)...)
		} else {
			h.parts = append(h.parts, part{file, h.sizes[i]})
		}
	}
	for _, p := range h.parts {
		h.size += p.size
		h.ends = append(h.ends, h.size)
	}
}

func (h *history) ReadAt(to []byte, offset int64) (read int, _ error) {
	for read < len(to) {
		i := sort.Search(len(h.ends), func(i int) bool { return h.ends[i] > offset })
		if i == len(h.ends) {
			return read, io.EOF
		}
		left := h.ends[i] - offset
		n, err := h.parts[i].ReadAt(to[read:read+int(min(left, int64(len(to)-read)))], h.parts[i].size-left)
		read += n
		offset += int64(n)
		if err != nil {
			return read, err
		}
	}
	return read, nil
}

func (h *history) close() {
	for _, file := range h.files {
		file.Close()
	}
}
