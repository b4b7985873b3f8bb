package monit

import (
	"bufio"
	"io"
)

const (
	escape    = '\x1b'
	interrupt = "\x03"

	pasteBegins, pasteEnds = "\x1b[200~", "\x1b[201~"
)

// readKeys sends each key press to keys, and closes keys when the input ends.
// It drops pasted text, whose letters are not meant as commands.
func readKeys(input io.Reader, keys chan<- string) {
	defer close(keys)
	reader := bufio.NewReader(input)
	pasting := false
	for {
		key, err := readKey(reader)
		switch {
		case err != nil:
			return
		case key == pasteBegins || key == pasteEnds:
			pasting = key == pasteBegins
		case !pasting || key == interrupt:
			keys <- key
		}
	}
}

// readKey returns one byte, or a whole escape sequence. An escape byte with nothing after it is the Escape key.
func readKey(reader *bufio.Reader) (string, error) {
	b, err := reader.ReadByte()
	key := []byte{b}
	for more := b == escape && reader.Buffered() > 0; more && err == nil; {
		b, err = reader.ReadByte()
		key = append(key, b)
		if len(key) == 2 {
			more = b == '[' || b == 'O'
		} else {
			more = b >= ' ' && b < '@' // a parameter
		}
	}
	return string(key), err
}
