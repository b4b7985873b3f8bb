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
	afterLeft    int // how many lines after the last match are still to be shown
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
	case e.afterLeft > 0:
		e.afterLeft--
		line.Context = true
		return x.Reader.Line(line)
	case x.query.Before+x.query.After == 0:
		return nil
	}
	line.Text = bytes.Clone(line.Text)
	line.Context = true
	e.before = append(e.before, line)
	if len(e.before) > x.query.Before {
		e.before = e.before[1:]
		e.apart = e.begun
	}
	return nil
}

func (x *excerpter) match(e *excerpt, match Line) error {
	lines := slices.Concat(e.before, []Line{match})
	lines[0].Apart = e.apart
	*e = excerpt{afterLeft: x.query.After, begun: true}
	for _, line := range lines {
		if err := x.Reader.Line(line); err != nil {
			return err
		}
	}
	return nil
}
