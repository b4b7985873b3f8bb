package rollout

import (
	"math/big"
	"strings"
	"testing"

	"gpm/ipc"
)

func FuzzScale(f *testing.F) {
	for _, seed := range []string{"3", "+2", "-4", "0", "4097", "+9223372036854775807", "-9223372036854775808", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const now = 4
		want, valid := new(big.Int).SetString(text, 10)
		if valid && strings.ContainsAny(text[:1], "+-") {
			want.Add(want, big.NewInt(now))
		}
		valid = valid && want.Sign() > 0 && want.Cmp(big.NewInt(ipc.MaxInstances)) <= 0
		if count, err := scaled(now, text); valid != (err == nil) || valid && int64(count) != want.Int64() {
			t.Errorf("%q gives %d, %v; want %s", text, count, err, want)
		}
	})
}
