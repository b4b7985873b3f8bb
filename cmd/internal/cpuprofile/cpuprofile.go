// Package cpuprofile finds the hottest functions in V8's .cpuprofile.
package cpuprofile

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Summary is where the time went. All times are milliseconds.
type Summary struct {
	Duration float64 `json:"duration_ms"`
	// Busy is the part in which the thread was not idle.
	Busy float64 `json:"busy_ms"`
	// Functions lists the functions that were seen on a stack, highest self time first.
	Functions []Function `json:"functions"`
}

// Function holds the time in a function's own code (Self), and the time including its callees (Total).
type Function struct {
	location
	Self  float64 `json:"self_ms"`
	Total float64 `json:"total_ms"`
}

// location identifies a function. Native code has only a name.
type location struct {
	Name   string `json:"name"`
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

type node struct {
	ID        int
	Children  []int
	CallFrame struct {
		FunctionName, URL        string
		LineNumber, ColumnNumber int
	}
	self int64 // microseconds
}

type profile struct {
	Nodes      []node // the root is first
	Samples    []int
	TimeDeltas []int64
}

// Summarize reads a whole profile.
func Summarize(file io.Reader) (*Summary, error) {
	var p profile
	if err := json.NewDecoder(file).Decode(&p); err != nil {
		return nil, err
	}
	if len(p.Nodes) == 0 || len(p.Samples) != len(p.TimeDeltas) {
		return nil, errors.New("it lacks its functions or its times")
	}
	w := walk{unvisited: map[int]*node{}, onStack: map[location]int{}, functions: map[location]Function{}}
	for i := range p.Nodes {
		w.unvisited[p.Nodes[i].ID] = &p.Nodes[i]
	}
	// A sample lasts until the next one. The time before the first sample is the profiler's own start-up.
	var duration, busy int64
	for i := 1; i < len(p.Samples); i++ {
		span := max(p.TimeDeltas[i], 0)
		if n := w.unvisited[p.Samples[i-1]]; n != nil && n.place() != (location{Name: "(idle)"}) {
			n.self += span
		}
		duration += span
	}
	for _, id := range p.Nodes[0].Children {
		busy += w.visit(id)
	}
	functions := slices.AppendSeq([]Function{}, maps.Values(w.functions))
	for i, f := range functions {
		functions[i].Self = f.Self / 1000
		functions[i].Total = f.Total / 1000
	}
	slices.SortFunc(functions, func(a, b Function) int {
		return cmp.Or(cmp.Compare(b.Self, a.Self), cmp.Compare(b.Total, a.Total),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
	return &Summary{Duration: float64(duration) / 1000, Busy: float64(busy) / 1000, Functions: functions}, nil
}

// walk sums the times over the call tree, in microseconds.
type walk struct {
	unvisited map[int]*node
	onStack   map[location]int
	functions map[location]Function
}

func (w *walk) visit(id int) (total int64) {
	n := w.unvisited[id]
	delete(w.unvisited, id)
	if n == nil {
		return 0
	}
	place := n.place()
	w.onStack[place]++
	total = n.self
	for _, child := range n.Children {
		total += w.visit(child)
	}
	w.onStack[place]--
	if total == 0 {
		return 0
	}
	f := w.functions[place]
	f.location = place
	f.Self += float64(n.self)
	if w.onStack[place] == 0 { // A recursion counts once.
		f.Total += float64(total)
	}
	w.functions[place] = f
	return total
}

func (n *node) place() location {
	frame := &n.CallFrame
	place := location{Name: cmp.Or(frame.FunctionName, "(anonymous)"), File: frame.URL}
	if frame.URL != "" {
		place.Line = frame.LineNumber + 1
		place.Column = frame.ColumnNumber + 1
	}
	if strings.HasPrefix(frame.URL, "file:") {
		if parsed, err := url.Parse(frame.URL); err == nil {
			place.File = parsed.Path
		}
	}
	return place
}
