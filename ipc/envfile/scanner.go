package envfile

import (
	"strings"
	"unicode"
)

const quotes = "\"'`"

// assignment is one variable of a file.
type assignment struct {
	value string
	line  int
	// caveat is set if the value may not be what its author meant, or what dotenv reads.
	caveat caveat
}

// scanner reads a text whose lines end in \n. It takes any text, as dotenv does.
type scanner struct {
	rest string
	line int
	// asDotenv gives dotenv's reading in the few places where gpm's differs.
	asDotenv bool
}

// scan returns the last assignment of each variable, and the lines that are neither one nor a comment.
func scan(text string, asDotenv bool) (variables map[string]assignment, skipped []int) {
	s := scanner{rest: text, line: 1, asDotenv: asDotenv}
	variables = map[string]assignment{}
	for {
		s.advanceTo(trimLeft(s.rest))
		if s.rest == "" {
			return variables, skipped
		}
		if name, found := s.takeName(); found {
			variables[name] = s.takeValue()
		} else if s.rest[0] != '#' {
			skipped = append(skipped, s.line)
		}
		s.advanceTo(s.rest[len(firstLine(s.rest)):])
	}
}

// advanceTo moves the scanner to rest, which must be a suffix of the unread text.
func (s *scanner) advanceTo(rest string) {
	s.line += strings.Count(s.rest[:len(s.rest)-len(rest)], "\n")
	s.rest = rest
}

// takeName moves to the = or the : that follows a name.
func (s *scanner) takeName() (name string, found bool) {
	starts := []string{s.rest}
	if after, exported := strings.CutPrefix(s.rest, "export"); exported && startsWithSpace(after) {
		starts = []string{trimLeft(after), s.rest}
	}
	for _, start := range starts {
		after := strings.TrimLeftFunc(start, isNamePart)
		name = start[:len(start)-len(after)]
		afterColon, hasColon := strings.CutPrefix(after, ":")
		hasColon = hasColon && (startsWithSpace(afterColon) || afterColon == "" && !s.asDotenv)
		if name != "" && (hasColon || strings.HasPrefix(trimLeft(after), "=")) {
			s.advanceTo(start)
			s.rest = after
			return name, true
		}
	}
	return "", false
}

// takeValue starts after a name, and moves to the last line of its value.
func (s *scanner) takeValue() assignment {
	a := assignment{line: s.line}
	if s.asDotenv && strings.HasPrefix(s.rest, ":\n") {
		s.advanceTo(s.rest[len(":\n"):])
	} else {
		s.advanceTo(trimLeft(s.rest)[1:])
	}
	opened := trimLeft(s.rest)
	end := s.closingQuote(opened)
	if end < 0 {
		a.value, a.caveat = s.bareValue(firstLine(s.rest))
		return a
	}
	s.advanceTo(opened[end:])
	a.value = opened[1:end]
	if opened[0] == '"' {
		a.value = lineBreaks.Replace(a.value)
		if !s.asDotenv && strings.Contains(a.value, `\"`) {
			a.value = strings.ReplaceAll(a.value, `\"`, `"`)
			a.caveat = escapedQuote
		}
	}
	return a
}

var lineBreaks = strings.NewReplacer(`\n`, "\n", `\r`, "\r")

// closingQuote returns the index of the quote that closes a value, or -1 if the text begins with no quoted value.
// Only a comment may follow that quote on its line. A value may go on past a quote that has a backslash before it.
func (s *scanner) closingQuote(text string) int {
	end := -1
	if text == "" || !isQuote(text[0]) {
		return end
	}
	for i := 1; i < len(text); i++ {
		if text[i] != text[0] {
			continue
		}
		after := strings.TrimLeftFunc(text[i+1:], func(r rune) bool { return r != '\n' && isSpace(r) })
		if after == "" || after[0] == '\n' || after[0] == '#' {
			end = i
		}
		// In gpm, 'C:\' ends at its own line, whatever quote comes next.
		if text[i-1] != '\\' || end == i && text[0] != '"' && !s.asDotenv {
			break
		}
	}
	return end
}

// bareValue reads a value that is not in one pair of quotes. As in a shell, gpm keeps a # that follows no space.
func (s *scanner) bareValue(line string) (value string, why caveat) {
	afterSpace := false
	for i, r := range line {
		if r == '#' && (afterSpace || s.asDotenv) {
			line = line[:i]
			break
		}
		afterSpace = isSpace(r)
	}
	value = strings.TrimFunc(line, isSpace)
	if strings.Contains(value, "#") {
		why = keptHash
	}
	if value == "" || !isQuote(value[0]) {
		return value, why
	}
	quote := value[:1]
	if strings.Count(value, quote) == 1 {
		why = openQuote
	} else if strings.HasSuffix(value, quote) {
		value = value[1 : len(value)-1]
	}
	if quote == `"` {
		value = lineBreaks.Replace(value)
	}
	return value, why
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func isQuote(c byte) bool { return strings.IndexByte(quotes, c) >= 0 }

func isNamePart(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_.-", r))
}

// isSpace is JavaScript's \s.
func isSpace(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) }

func trimLeft(text string) string { return strings.TrimLeftFunc(text, isSpace) }

func startsWithSpace(text string) bool { return len(trimLeft(text)) < len(text) }
