package logs

import (
	"bytes"
	"slices"
)

// excerpter passes on the lines that match, and those around them in the same app's log.
type excerpter struct {
	Reader
	query *Query
	apps  map[string]*excerpt
}

type excerpt struct {
	before       []Line
	owed         int // lines after the last match
	begun, apart bool
}

func (x *excerpter) Line(line Line) error {
	e := x.apps[line.App]
	if e == nil {
		e = new(excerpt)
		x.apps[line.App] = e
	}
	switch {
	case line.Stream == Notices:
		return x.Reader.Line(line)
	case x.query.Matches(line):
		return x.match(e, line)
	case e.owed > 0:
		e.owed, line.Context = e.owed-1, true
		return x.Reader.Line(line)
	case x.query.Before+x.query.After == 0:
		return nil
	}
	line.Text, line.Context = bytes.Clone(line.Text), true
	if e.before = append(e.before, line); len(e.before) > x.query.Before {
		e.before, e.apart = e.before[1:], e.begun
	}
	return nil
}

func (x *excerpter) match(e *excerpt, match Line) error {
	lines := slices.Concat(e.before, []Line{match})
	lines[0].Apart = e.apart
	*e = excerpt{owed: x.query.After, begun: true}
	for _, line := range lines {
		if err := x.Reader.Line(line); err != nil {
			return err
		}
	}
	return nil
}
