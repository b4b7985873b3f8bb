// Package trace finds the stack trace in what a process wrote before it ended. It does no I/O.
package trace

import (
	"regexp"
	"slices"
	"strings"
)

// mostAfter is how many lines may follow a trace. After more, the program has outlived its error.
const mostAfter = 30

// Trace is an error and its stack.
type Trace struct {
	Runtime, Error, Remedy string
	Lines                  []string

	end int // of Lines, in the output
}

// output is lines, with ways to search them. A search that finds nothing gives -1.
type output []string

// Find returns the last trace, or nil. Patterns are compiled as they are needed, so that no command's start pays.
func Find(lines []string) (last *Trace) {
	for _, find := range []func(output) *Trace{nodeHeap, goPanic, node, python, java} {
		if found := find(lines); found != nil && len(lines)-found.end <= mostAfter {
			if last == nil || found.end > last.end {
				last = found
			}
		}
	}
	return last
}

// Complaint returns the last line that reads like an error, for a program that has left no trace.
func Complaint(lines []string) string {
	const words = `(?i)error|fatal|panic|exception|fail|cannot|denied|not found|no such|killed|fault`
	o := output(lines[max(len(lines)-mostAfter, 0):])
	if at := o.lastBefore(len(o), words); at >= 0 {
		return strings.TrimSpace(o[at])
	}
	return ""
}

func (o output) lastBefore(end int, pattern string) int {
	matches := regexp.MustCompile(pattern).MatchString
	for end--; end >= 0 && !matches(o[end]); end-- {
	}
	return max(end, -1)
}

// skip returns the first index from start whose line does not match, which may be the end.
func (o output) skip(start int, pattern string) int {
	matches := regexp.MustCompile(pattern).MatchString
	for ; start < len(o) && matches(o[start]); start++ {
	}
	return start
}

func (o output) is(at int, pattern string) bool {
	return at >= 0 && at < len(o) && regexp.MustCompile(pattern).MatchString(o[at])
}

func (o output) trace(runtime string, start, message, end int) *Trace {
	return &Trace{Runtime: runtime, Error: strings.TrimSpace(o[message]), Lines: slices.Clone(o[start:end]), end: end}
}
