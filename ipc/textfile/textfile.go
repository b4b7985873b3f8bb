// Package textfile reads the files that a user names. A pipe or a device is refused at once, as a read of
// either might never end.
//
// It is not a supported API.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gpm/ipc"
)

// ErrTooLarge matches the error for a text that is over its limit.
var ErrTooLarge = errors.New("is over")

// Open opens a regular file for reading. It never blocks.
func Open(path string) (*os.File, error) {
	// Check before opening, because opening a device can have side effects.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if err := checkRegular(path, info); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	// Check again, because the path may have been replaced in between.
	info, err = file.Stat()
	if err == nil {
		err = checkRegular(path, info)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func checkRegular(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a folder, not a regular file", path)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	}
	return nil
}

// Read returns the text of a regular file, as ReadAll does.
func Read(path string, limit ipc.Size) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(path, file, limit)
}

// ReadAll decodes a text of at most limit bytes. The name is for the error message.
func ReadAll(name string, source io.Reader, limit ipc.Size) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(Decode(source), int64(limit)+1))
	if len(text) > int(limit) {
		return nil, fmt.Errorf("%s %w %s", name, ErrTooLarge, limit)
	}
	return text, err
}

// Decode removes a byte-order mark, and converts the text to UTF-8 if the mark says UTF-16.
// A text without a mark passes unchanged.
func Decode(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

// FirstLineNotUTF8 returns the number of the first line that is not UTF-8, or 0 if there is none.
func FirstLineNotUTF8(text string) int {
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return i + 1
		}
	}
	return 0
}
