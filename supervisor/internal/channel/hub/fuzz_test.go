package hub

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"unicode/utf8"
)

// A job reaches its worker as one line of JSON, or not at all.
func FuzzJob(f *testing.F) {
	for _, seed := range []string{
		"1\n2", "{ \"a\":\r1 }\r\n", " \n", `1,"type":"gpm:drain"`, "\"\xff\"",
		`"a line that is longer than the buffer"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		lines := bufio.NewReaderSize(bytes.NewReader(input), 32)
		for line := range bytes.Lines(input) {
			data, fault, _ := readCall(lines)
			call := fmt.Appendf(nil, `{"data":%s}`, data)
			if data != nil && (!json.Valid(line) || !json.Valid(call) ||
				!utf8.Valid(call) || bytes.ContainsAny(call, "\r\n")) {
				t.Errorf("%q is sent as %q", line, call)
			} else if data == nil && fault == nil && len(bytes.TrimSpace(line)) > 0 {
				t.Errorf("%q has no result", line)
			}
		}
	})
}
