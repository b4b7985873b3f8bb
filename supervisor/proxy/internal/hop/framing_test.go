package hop

import (
	"slices"
	"testing"
)

func TestFramingFieldsAreCountedHoweverTheyArrive(t *testing.T) {
	head := []byte("POST / HTTP/1.1\r\nX-Content-Length: 1\r\ncontent-LENGTH: 4\nTransfer-Encoding:chunked\r\n\r\n")
	for size := range len(head) {
		var seen framing
		for piece := range slices.Chunk(head, size+1) {
			seen.scan(piece)
		}
		if sized, coded := seen.sized.Load(), seen.coded.Load(); sized != 1 || coded != 1 {
			t.Errorf("in pieces of %d, it has counted %d and %d", size+1, sized, coded)
		}
	}
}
