package trace

import (
	"regexp"
	"strings"
)

const (
	indented   = `^\s`
	unindented = `^\S`
	// longestMessage is the most lines that an error's message may have.
	longestMessage = 40
)

func nodeHeap(o output) *Trace {
	fatal := o.lastBefore(len(o), `^FATAL ERROR: .*JavaScript heap out of memory`)
	if fatal < 0 {
		return nil
	}
	start := o.lastBefore(fatal, `^<--- Last few GCs`)
	if start < 0 {
		start = fatal
	}
	t := o.trace("node", start, fatal, o.skip(fatal+1, `^\s*$|^-+ Native stack|^\s*\d+: 0x`))
	t.Error = "JavaScript heap out of memory" // V8 has several wordings for it.
	t.Remedy = "`gpm profile --heap` shows what fills it; " +
		"raise the limit with --node-args=--max-old-space-size=MB, or reload before it with max_memory_restart"
	return t.fatalIf(true)
}

// node finds an uncaught exception, which ends with Node's version, or else an error that the app has printed.
func node(o output) *Trace {
	version := o.lastBefore(len(o), `^Node\.js v\d+\.`)
	frame := o.lastBefore(len(o), `^\s+at .*(:\d+:\d+\)?|\(<anonymous>\)|\(index \d+\))( \{)?,?$`)
	if version > frame {
		// Node begins with three lines: the file and line number, that line of the source, and a caret.
		for caret := o.lastBefore(version, `^\s*\^+\s*$`); caret >= 0; caret = o.lastBefore(caret, `^\s*\^+\s*$`) {
			if o.is(caret-2, `^\S.*:\d+$`) {
				return o.trace("node", caret-2, o.skip(caret+1, `^\s*$`), version+1).fatalIf(true)
			}
		}
	}
	if frame < 0 {
		return nil
	}
	above := o.lastBefore(frame, unindented)
	message := o.lastBefore(above+1, `^(\S.*)?(Error|Exception)\b`)
	if message < 0 || above-message > longestMessage {
		message = max(above, 0)
	}
	return o.trace("node", message, message, max(o.skip(frame, `^\s|^\}`), version+1)).fatalIf(version > frame)
}

func python(o output) *Trace {
	const begins, chains = `^(  \+ Exception Group )?Traceback \(most recent call last\):`,
		`^(During handling of the above|The above exception was the direct cause)`
	frame := o.lastBefore(len(o), `^[ |]+File ".*", line \d+`)
	if frame < 0 {
		return nil
	}
	start := o.lastBefore(frame, begins)
	if o.is(start, `^  \+ `) && o.is(frame, `^ +\|`) { // Every line of an exception group is indented.
		end := o.skip(start, indented)
		t := o.trace("python", start, max(o.lastBefore(end, `^ +\| \S*(Error|Exception)`), start), end)
		t.Error = strings.TrimLeft(t.Error, "|+ ")
		return t
	}
	message := o.skip(frame, indented)
	if message == len(o) {
		return nil
	}
	above := o.lastBefore(frame, unindented)
	if start != above || start < 0 { // A SyntaxError in the script itself has no heading.
		start = above + 1
	}
	for o.is(start-2, chains) && o.lastBefore(start, begins) >= 0 {
		start = o.lastBefore(start, begins)
	}
	return o.trace("python", start, message, message+1)
}

func goPanic(o output) *Trace {
	stack := o.lastBefore(len(o), `^goroutine \d+ .*\]:$`)
	message := o.lastBefore(stack, `^(panic: |fatal error: |SIG[A-Z]+: )`)
	if message < 0 {
		return nil
	}
	end := o.skip(stack+1, `^\s|^\S+\(.*\)$|^created by |^\.\.\.|^$|^\w+ +0x`)
	return o.trace("go", message, message, end).fatalIf(true)
}

func java(o output) *Trace {
	const thread = `^Exception in thread ".*?" `
	frame := o.lastBefore(len(o), `^\s+at [\w$./<>@-]+\([^)]*\)`)
	message := o.lastBefore(frame, thread+`|^([\w$]+\.)+[\w$]*(Exception|Error|Throwable)\b`)
	if message < 0 {
		return nil
	}
	t := o.trace("java", message, message, o.skip(frame, `^\s|^Caused by: `))
	t.Error = regexp.MustCompile(thread).ReplaceAllString(t.Error, "")
	if cause := o.lastBefore(t.End, `^Caused by: `); cause > message {
		t.Error += "; caused by " + strings.TrimPrefix(o[cause], "Caused by: ")
	}
	if strings.Contains(t.Error, "OutOfMemoryError") {
		t.Remedy = "raise the limit with -Xmx; -XX:+HeapDumpOnOutOfMemoryError shows what fills it"
	}
	return t.fatalIf(o.is(message, `^Exception in thread "main"`))
}
