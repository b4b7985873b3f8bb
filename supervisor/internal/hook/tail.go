package hook

import (
	"bytes"
	"slices"
	"strings"
)

const mostLines, longestLine = 20, 1000

// tail keeps the last lines that are written to it.
// It keeps the start of a long line, because a secret that has lost its start can no longer be masked.
type tail struct {
	ended []string
	open  []byte
}

func (t *tail) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			t.extend(rest)
			break
		}
		t.extend(rest[:end])
		t.endLine()
		rest = rest[end+1:]
	}
	return len(data), nil
}

func (t *tail) extend(piece []byte) {
	room := longestLine + 1 - len(t.open)
	t.open = append(t.open, piece[:min(len(piece), room)]...)
}

func (t *tail) endLine() {
	line := string(t.open)
	t.open = t.open[:0]
	if len(line) > longestLine {
		line = strings.ToValidUTF8(line[:longestLine], "") + "…"
	}
	if line != "" {
		t.ended = append(slices.Delete(t.ended, 0, max(len(t.ended)+1-mostLines, 0)), line)
	}
}

func (t *tail) lines() []string {
	t.endLine()
	return t.ended
}
