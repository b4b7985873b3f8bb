package axon

import (
	"bytes"
	"errors"
	"testing"
)

func TestAFrameOverTheLimitIsRefusedUnread(t *testing.T) {
	half := make([]byte, longestFrame/2+1)
	for _, data := range [][]byte{{0x11, 0xff, 0xff, 0xff, 0xff}, Frame{half, half}.Bytes()} {
		if _, err := Read(bytes.NewReader(data)); !errors.Is(err, ErrTooLong) {
			t.Error(err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(Frame{JSON(map[string]any{"type": "call", "args": []int{1}}), String("7:0")}.Bytes())
	f.Add([]byte{0x10})
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := Read(bytes.NewReader(data))
		if err == nil && !bytes.HasPrefix(data, frame.Bytes()) {
			t.Errorf("%q is read as %q", data, frame)
		}
		for _, argument := range frame {
			if Decode(argument, new(any)) == nil && argument[0] != 'j' {
				t.Errorf("%q is taken for JSON", argument)
			}
		}
	})
}
