package logs

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gpm/ipc"
)

func TestMatchesComeWithTheirContextUpToATime(t *testing.T) {
	const count = 5000
	store, dawn := NewStore(t.TempDir(), ipc.FileStem), time.Date(2026, 1, 31, 5, 0, 0, 0, time.UTC)
	at := func(line int) time.Time { return dawn.Add(time.Duration(line) * time.Second) }
	var text []byte
	for line := range count {
		text = fmt.Appendln(appendPrefix(text, at(line), 0, Out), line)
	}
	_ = os.MkdirAll(filepath.Dir(store.Path("app")), 0o700)
	if err := os.WriteFile(store.Path("app"), text, 0o600); err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		every, until := 1+random.IntN(12), random.IntN(count)
		q := Query{Apps: []string{"app"}, Selects: everything, Until: at(until), Lines: 1 + random.IntN(5)}
		q.Before, q.After = random.IntN(4), random.IntN(4)
		q.Matches = func(line Line) bool { return int(line.Time.Sub(dawn).Seconds())%every == 0 }
		first := max(until/every-q.Lines+1, 0) * every
		var want, got []string
		for line, apart := max(first-min(q.Before, every-1), 0), false; line <= until; line++ {
			leads := every-line%every <= q.Before && line-line%every+every <= until
			if line > first && line%every > q.After && !leads {
				apart = q.Before+q.After > 0
				continue
			}
			want, apart = append(want, fmt.Sprint(line, line%every != 0, apart)), false
		}
		var c collector
		if err := store.Read(t.Context(), q, &c); err != nil {
			t.Fatal(err)
		}
		for _, line := range c.lines {
			got = append(got, fmt.Sprintf("%s %t %t", line.Text, line.Context, line.Apart))
		}
		if !slices.Equal(got, want) {
			t.Errorf("seed %d: got %q, want %q", seed, got, want)
		}
	}
}
