package monit

import (
	"bufio"
	"strings"
	"testing"
)

func FuzzKeys(f *testing.F) {
	for _, seed := range []string{
		"rq", "\x1b[A\x1bOB", "\x1b", "\x1b[1;5", "\x1b\x1b[B", "s\x03", pasteBegins + "s" + pasteEnds,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		rest := input
		for reader := bufio.NewReader(strings.NewReader(input)); ; {
			key, err := readKey(reader)
			if err != nil {
				break
			}
			if !strings.HasPrefix(rest, key) || len(key) > 1 && key[0] != escape {
				t.Fatalf("%q begins with the key %q", rest, key)
			}
			rest = rest[len(key):]
		}
		if rest != "" && rest[0] != escape {
			t.Errorf("%q is lost", rest)
		}
		// A longer one may split a mark across two reads.
		if strings.ContainsAny(input, "\x1b"+interrupt) || len(input) > 4000 {
			return
		}
		keys := make(chan string, len(input)+1)
		readKeys(strings.NewReader(pasteBegins+input+pasteEnds+"q"), keys)
		if len(keys) != 1 || <-keys != "q" {
			t.Errorf("the paste %q is taken for keys", input)
		}
	})
}
