package actor

import (
	"slices"
	"testing"
)

func TestEachPieceIsDoneOnce(t *testing.T) {
	for n := range 10 * fewestPerCore {
		done := make([]int, n)
		Split(n, func(from, to int) {
			for i := from; i < to; i++ {
				done[i]++
			}
		})
		if !slices.Equal(done, slices.Repeat([]int{1}, n)) {
			t.Fatalf("of %d pieces: %v", n, done)
		}
	}
}
