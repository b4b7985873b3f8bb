package proc

import (
	"math/rand/v2"
	"regexp"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// A tag is kept in two soft limits that Linux does not enforce, and in a variable. The limits
// survive setsid, a double fork and env -i; the variable survives ulimit and su.
var tagLimits = []int{unix.RLIMIT_RSS, unix.RLIMIT_LOCKS}

func isTag(number uint64) bool { return number>>60 == 1 }

// NewTag returns a random tag for a new process tree.
func NewTag() uint64 {
	return 1<<60 | rand.Uint64N(1<<50)<<10 // Whole kilobytes survive a shell's ulimit.
}

// WithTag calls fork so that the new process and all its descendants carry the tag.
// fork must add the variables to the new process's environment. No other fork may overlap the call.
func WithTag(tag uint64, fork func(variables ...string)) {
	for _, limit := range tagLimits {
		var usual unix.Rlimit
		if unix.Getrlimit(limit, &usual) == nil &&
			unix.Setrlimit(limit, &unix.Rlimit{Cur: tag, Max: usual.Max}) == nil {
			defer func() { _ = unix.Setrlimit(limit, &usual) }() // A soft limit can always go back.
		}
	}
	fork(TagVariable + "=" + strconv.FormatUint(tag, 10))
}

var tagPatterns = sync.OnceValue(func() map[string]*regexp.Regexp {
	return map[string]*regexp.Regexp{
		"limits":  regexp.MustCompile(`Max file locks +(\d+)`),
		"environ": regexp.MustCompile(`(?:^|\x00)` + TagVariable + `=(\d+)`),
	}
})

// findTag returns the process's tag, or 0. If the process has changed RLIMIT_RSS, findTag reads the other two places.
func (p Process) findTag() uint64 {
	if isTag(p.tag) {
		return p.tag
	}
	for file, pattern := range tagPatterns() {
		if found := pattern.FindStringSubmatch(contents("/proc/" + strconv.Itoa(p.PID) + "/" + file)); found != nil {
			if tag, _ := strconv.ParseUint(found[1], 10, 64); isTag(tag) {
				return tag
			}
		}
	}
	return 0
}
