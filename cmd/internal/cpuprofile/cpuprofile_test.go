package cpuprofile

import (
	"fmt"
	"strings"
	"testing"
)

const recursive = `{"nodes": [
	{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2, 3]},
	{"id": 2, "callFrame": {"functionName": "(idle)"}},
	{"id": 3, "callFrame": {"functionName": "fib", "url": "file:///a%20b.js", "lineNumber": 4}, "children": [4]},
	{"id": 4, "callFrame": {"functionName": "fib", "url": "file:///a%20b.js", "lineNumber": 4}, "children": [5, 3]},
	{"id": 5, "callFrame": {"lineNumber": -1}}],
	"samples": [2, 3, 4, 5, 2], "timeDeltas": [9000, 8000, 1000, 2000, 4000]}`

func TestARecursionCountsOnceAndIdlingNever(t *testing.T) {
	summary, err := Summarize(strings.NewReader(recursive))
	const want = "&{15 7 [{{(anonymous)  0 0} 4 4} {{fib /a b.js 5 1} 3 7}]}"
	if got := fmt.Sprint(summary); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzSummarize(f *testing.F) {
	f.Add(recursive)
	f.Add(`{"nodes": [{}], "samples": [1, 2]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if summary, err := Summarize(strings.NewReader(text)); (summary == nil) == (err == nil) {
			t.Errorf("got %v, %v", summary, err)
		}
	})
}
