// Package axon has the frames of PM2's sockets: a byte with the version and the number of arguments,
// and then each argument after its 32-bit length. An argument begins with j: for JSON, or s: for a string.
package axon

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"gpm/ipc"
)

const (
	version = 1
	// longestFrame has room for a message, or for the largest environment.
	longestFrame = 4 << 20
)

// ErrTooLong comes with the frame, whose arguments that had no room are nil.
var ErrTooLong = fmt.Errorf("a frame is over %s", ipc.Size(longestFrame))

// Frame is its arguments, each with its prefix.
type Frame [][]byte

// Read takes memory only for bytes that have come.
func Read(from io.Reader) (frame Frame, tooLong error) {
	var head [4]byte
	if _, err := io.ReadFull(from, head[:1]); err != nil {
		return nil, err
	} else if head[0]>>4 != version {
		return nil, errors.New("it is not a frame of PM2's protocol")
	}
	room := int64(longestFrame)
	for range head[0] & 0xf {
		if _, err := io.ReadFull(from, head[:]); err != nil {
			return nil, err
		}
		size := int64(binary.BigEndian.Uint32(head[:]))
		var argument bytes.Buffer
		var to io.Writer = &argument
		if size > room {
			to, tooLong = io.Discard, ErrTooLong
		} else {
			room -= size
		}
		if _, err := io.CopyN(to, from, size); err != nil {
			return nil, err
		}
		frame = append(frame, argument.Bytes())
	}
	return frame, tooLong
}

// Bytes takes up to 15 arguments.
func (f Frame) Bytes() []byte {
	data := []byte{version<<4 | byte(len(f))}
	for _, argument := range f {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(argument))), argument...)
	}
	return data
}

// String makes an argument of a text.
func String(text string) []byte { return []byte("s:" + text) }

// JSON makes one of a value that JSON can hold.
func JSON(value any) []byte {
	data, _ := json.Marshal(value) // Otherwise the peer gets no JSON, and says so.
	return append([]byte("j:"), data...)
}

// Decode reads an argument of JSON.
func Decode(argument []byte, to any) error {
	data, isJSON := bytes.CutPrefix(argument, []byte("j:"))
	if !isJSON {
		return errors.New("it is not JSON")
	} else if err := ipc.CheckJSON(data); err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}
