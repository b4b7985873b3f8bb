package port

import (
	"encoding/binary"
	"hash/crc32"
	"net/netip"
	"slices"
	"sync"
)

// hashFactor is 2^32 over the golden ratio, which spreads neighbouring addresses.
const hashFactor = 2654435761

func hash(client netip.Addr) (sum uint32) {
	for word := range slices.Chunk(client.AsSlice(), 4) {
		sum ^= binary.BigEndian.Uint32(word)
	}
	return scramble(sum)
}

// scramble mixes a hash. A second scramble chooses between canary and old instances,
// so that the side of a client says nothing of its instance on that side.
func scramble(sum uint32) uint32 { return sum * hashFactor >> 16 }

// mostPlaces bounds the program, which has four instructions for each instance.
const mostPlaces = 64

// place is which of n instances a hash belongs to. Up to mostPlaces the hashing is consistent:
// when the last instance comes or goes, only its clients move.
func place(sum uint32, n int) int {
	if n > mostPlaces {
		return int(sum % uint32(n))
	}
	tests := placeTests()
	for i := n - 1; i > 0; i-- {
		if test := tests[i]; sum*test.factor < test.below {
			return i
		}
	}
	return 0
}

// placeTest is passed by a hash if hash*factor < below.
type placeTest struct{ factor, below uint32 }

// placeTests has, at each index i, the test that one hash in i+1 passes.
var placeTests = sync.OnceValue(func() []placeTest {
	tests := make([]placeTest, mostPlaces)
	for i := 1; i < mostPlaces; i++ {
		tests[i] = placeTest{crc32.ChecksumIEEE([]byte{byte(i)})*hashFactor | 1, uint32(1 << 32 / uint64(i+1))}
	}
	return tests
})
