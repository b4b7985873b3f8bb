package logs

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"time"
)

const (
	blockSize     = 32 << 10
	longestStored = longestLine + 100 // with its prefix
)

// A cursor yields the selected lines of one history, in one direction.
type cursor struct {
	next func() ([]byte, error)
	app  string
	line Line

	rises bool
}

// advance moves to the next selected line. It reports false at the end.
func (c *cursor) advance(q *Query) (bool, error) {
	for {
		raw, err := c.next()
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		var valid bool
		c.line, valid = parse(c.app, raw)
		if valid && c.line.Time.Before(q.Since) {
			return false, nil // Only a backward cursor gets here, and all remaining lines are older.
		}
		late := valid && !q.Until.IsZero() && c.line.Time.After(q.Until)
		if late && c.rises {
			return false, nil
		}
		if valid && !late && q.Selects(c.line) {
			return true, nil
		}
	}
}

// backward reads from the end. Its offset is that of the line that it returned last.
type backward struct {
	source io.ReaderAt
	offset int64
	unread []byte // what lies just before offset
}

func (b *backward) next() ([]byte, error) {
	for b.offset > 0 {
		body := bytes.TrimSuffix(b.unread, []byte{'\n'})
		before := b.offset - int64(len(b.unread))
		if start := bytes.LastIndexByte(body, '\n') + 1; start > 0 || before == 0 || len(body) > longestStored {
			b.offset = before + int64(start)
			b.unread = b.unread[:start]
			return body[start:], nil
		}
		block := make([]byte, min(before, int64(max(blockSize, len(b.unread)))))
		if _, err := b.source.ReadAt(block, before-int64(len(block))); err != nil {
			return nil, err
		}
		b.unread = append(block, b.unread...)
	}
	return nil, io.EOF
}

func forward(source io.Reader) func() ([]byte, error) {
	lines := bufio.NewReaderSize(source, blockSize)
	return func() (line []byte, err error) {
		for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull) && len(line) <= longestStored; {
			var piece []byte
			piece, err = lines.ReadSlice('\n')
			line = append(line, piece...)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			return nil, nil
		}
		return bytes.TrimSuffix(line, []byte{'\n'}), err
	}
}

// merge visits the cursors' lines in order of time until visit returns false.
// An order of 1 is oldest first, and -1 is newest first.
func merge(cursors []*cursor, order int, q *Query, visit func(*cursor) (bool, error)) error {
	var queue []*cursor
	enqueue := func(c *cursor) error {
		more, err := c.advance(q)
		if more {
			place, _ := slices.BinarySearchFunc(queue, c, func(a, b *cursor) int {
				return order * b.line.Time.Compare(a.line.Time)
			})
			queue = slices.Insert(queue, place, c)
		}
		return err
	}
	for _, c := range cursors {
		if err := enqueue(c); err != nil {
			return err
		}
	}
	for len(queue) > 0 {
		first := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		more, err := visit(first)
		if more && err == nil {
			err = enqueue(first)
		}
		if !more || err != nil {
			return err
		}
	}
	return nil
}

// replay passes on the last lines that q selects. It walks back to find where they
// begin, and then forward, so its memory does not depend on how many they are.
func replay(histories []*history, q Query, each func(Line) error) error {
	if q.Lines == 0 {
		return nil
	}
	cursors := make([]*cursor, len(histories))
	readers := map[*cursor]*backward{}
	starts := map[*cursor]int64{}
	for i, h := range histories {
		h.index()
		reader := &backward{source: h, offset: h.endOf(q.Until)}
		cursors[i] = &cursor{next: reader.next, app: h.app}
		readers[cursors[i]] = reader
		starts[cursors[i]] = h.size
	}
	wanted := q.Lines
	err := merge(cursors, -1, &q, func(c *cursor) (bool, error) {
		if q.counts(c.line) {
			starts[c] = readers[c].offset
			wanted--
		}
		return wanted != 0, nil
	})
	if err != nil {
		return err
	}
	for i, c := range cursors {
		h := histories[i]
		start := h.leadIn(starts[c], &q)
		c.next = forward(io.NewSectionReader(h, start, h.size-start))
		c.rises = true
	}
	return merge(cursors, 1, &q, func(c *cursor) (bool, error) { return true, each(c.line) })
}

// leadIn moves a start back over the lines that are shown before a match.
func (h *history) leadIn(start int64, q *Query) int64 {
	reader := &backward{source: h, offset: start}
	c := &cursor{next: reader.next, app: h.app}
	for range q.Before {
		if more, _ := c.advance(q); !more || q.counts(c.line) { // The forward pass reports any error.
			break
		}
		start = reader.offset
	}
	return start
}

// endOf finds, by bisection, the start of a line shortly after a time. For a zero time, it returns the history's end.
func (h *history) endOf(until time.Time) int64 {
	low := int64(0)
	high := h.size
	for !until.IsZero() && high-low > 2*blockSize {
		reader := &backward{source: h, offset: (low + high) / 2}
		middle := reader.offset
		_, _ = reader.next() // Skip the partial line at the midpoint.
		raw, _ := reader.next()
		if line, valid := parse(h.app, raw); valid && line.Time.After(until) {
			high = reader.offset
		} else {
			low = middle
		}
	}
	return high
}
