package ecosystem

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"gpm/ipc"
)

const deepestNesting = 32

var errTooDeep = fmt.Errorf("values are nested more than %d deep; flatten them", deepestNesting)

// document is a file of any format as tables (map[string]any), lists ([]any) and single values.
type document struct {
	root any
	at   *place
	// exported is what a JavaScript file has added to process.env.
	exported ipc.Env
}

// place is where a value stands in a file. Nil is a place that is not known.
type place struct {
	line  int
	parts map[string]*place // by key, or by index in a list
}

func newPlace(line int) *place { return &place{line, map[string]*place{}} }

// of returns the place of a key, however the key is spelled. For a missing key, it returns the line of the whole table.
func (p *place) of(key string) *place {
	if p == nil {
		return nil
	}
	if part := p.parts[key]; part != nil {
		return part
	}
	if wanted, known := ipc.FindKey(key); known {
		for _, spelled := range slices.Sorted(maps.Keys(p.parts)) {
			if other, _ := ipc.FindKey(spelled); other.Name == wanted.Name {
				return p.parts[spelled]
			}
		}
	}
	return &place{line: p.line}
}

func (p *place) in(name string) string {
	if p == nil || p.line == 0 {
		return name
	}
	return fmt.Sprintf("%s, line %d", name, p.line)
}

// syntaxError is a fault on one line of a text.
type syntaxError struct {
	line int
	error
}

// located puts the file's name before a parser's error.
func located(name string, err error) error {
	at := &place{}
	if fault, placed := errors.AsType[syntaxError](err); placed {
		at.line = fault.line
	}
	return fmt.Errorf("%s: %w", at.in(name), err)
}
