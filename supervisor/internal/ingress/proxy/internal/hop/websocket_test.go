package hop

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

type recorder struct {
	stream
	got []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.got = append(r.got, p...)
	return len(p), nil
}

func (r *recorder) SetReadDeadline(time.Time) error { return nil }

func frameOf(length int) []byte {
	head := []byte{0x82, byte(length)}
	if length > 0xffff {
		head = binary.BigEndian.AppendUint64([]byte{0x82, 127}, uint64(length))
	} else if length > 125 {
		head = binary.BigEndian.AppendUint16([]byte{0x82, 126}, uint16(length))
	}
	return append(head, bytes.Repeat([]byte{0x7e}, length)...)
}

func TestTheCloseFrameComesAtTheNextBoundary(t *testing.T) {
	for seed := range uint64(500) {
		dice := rand.New(rand.NewPCG(seed, 0))
		sent, ends := []byte{}, []int{0}
		for range 6 {
			sent = append(sent, frameOf([]int{0, 1, 125, 126, 0xffff, 0x10000}[dice.IntN(6)])...)
			ends = append(ends, len(sent))
		}
		var call Call
		client := new(recorder)
		write := func(data []byte) {
			for piece := range slices.Chunk(data, 1<<dice.IntN(15)+dice.IntN(3)) {
				_, _ = call.frames.Write(piece)
			}
		}
		call.frames.to(client)
		asked := min(ends[dice.IntN(len(ends))]+dice.IntN(12), len(sent))
		write(sent[:asked])
		call.GoAway()
		write(sent[asked:])
		next, _ := slices.BinarySearch(ends, asked)
		if want := slices.Concat(sent[:ends[next]], goingAway); !bytes.Equal(client.got, want) {
			t.Fatalf("seed %d: the client got %d bytes, and not %d", seed, len(client.got), len(want))
		}
	}
}
