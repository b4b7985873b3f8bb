package port

import (
	"net/netip"
	"slices"
	"testing"
)

func TestOneMoreInstanceTakesAnEqualPartAndMovesNobodyElse(t *testing.T) {
	const clients = 1 << 16
	for n := 1; n < mostPlaces; n++ {
		shares := make([]int, n+1)
		for i := range clients {
			sum := hash(netip.AddrFrom4([4]byte{10, 1, byte(i >> 8), byte(i)}))
			before, after := place(sum, n), place(sum, n+1)
			shares[after]++
			if after != before && after != n {
				t.Fatalf("a client moves from %d to %d when instance %d comes", before, after, n)
			}
		}
		if fair := clients / (n + 1); slices.Min(shares) < fair*8/10 || slices.Max(shares) > fair*12/10 {
			t.Errorf("the shares are %v", shares)
		}
	}
}
