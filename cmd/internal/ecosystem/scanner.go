package ecosystem

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken tokenKind = iota
	markToken
	wordToken
	valueToken
)

type token struct {
	kind  tokenKind
	text  string // of a string, without its quotes
	value any
	line  int
}

// scanner splits lenient JSON into tokens.
type scanner struct {
	rest  string
	line  int
	token token
	err   error
}

var (
	keywords      = map[string]any{"true": true, "false": false, "null": nil, "Infinity": "Infinity"}
	numberPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:0[xX][[:xdigit:]]+|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)`)
	})
	escapePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)(?:\\u[[:xdigit:]]{4})+|\\x[[:xdigit:]]{2}|\\.`)
	})
)

func newScanner(text string) *scanner {
	s := &scanner{rest: text, line: 1}
	s.advance()
	return s
}

// fail keeps the first error, and ends the text.
func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = syntaxError{s.token.line, err}
	}
	s.rest = ""
	s.token = token{}
}

func (s *scanner) sees(mark string) bool { return s.token.kind == markToken && s.token.text == mark }

func (s *scanner) takes(mark string) bool {
	seen := s.sees(mark)
	if seen {
		s.advance()
	}
	return seen
}

func (s *scanner) cut(length int) (text string) {
	text = s.rest[:length]
	s.rest = s.rest[length:]
	s.line += strings.Count(text, "\n")
	return text
}

func (s *scanner) cutWhile(holds func(rune) bool) string {
	return s.cut(len(s.rest) - len(strings.TrimLeftFunc(s.rest, holds)))
}

func (s *scanner) advance() {
	s.skipComments()
	s.token = token{line: s.line}
	first, size := utf8.DecodeRuneInString(s.rest)
	switch {
	case s.rest == "":
	case first == '"' || first == '\'' || first == '`':
		s.quoted()
	case (first == '.' || unicode.IsDigit(first)) && numberPattern().MatchString(s.rest):
		s.numeral()
	case inWord(first):
		s.token.kind, s.token.text = wordToken, s.cutWhile(inWord)
		if value, isKeyword := keywords[s.token.text]; isKeyword {
			s.token.kind = valueToken
			s.token.value = value
		}
	default:
		s.token.kind, s.token.text = markToken, s.cut(size)
	}
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '$' }

func (s *scanner) skipComments() {
	for {
		s.cutWhile(unicode.IsSpace)
		switch {
		case strings.HasPrefix(s.rest, "//"):
			s.cutWhile(func(r rune) bool { return r != '\n' && r != '\r' })
		case !strings.HasPrefix(s.rest, "/*"):
			return
		case strings.Contains(s.rest[2:], "*/"):
			s.cut(strings.Index(s.rest[2:], "*/") + len("/**/"))
		default:
			s.token.line = s.line
			s.fail(errors.New("this comment never ends; close it with */"))
		}
	}
}

// numeral keeps the digits of a whole number, as an id may have more than a float holds.
func (s *scanner) numeral() {
	text := s.cut(len(numberPattern().FindString(s.rest)))
	s.token.kind = valueToken
	s.token.text = text
	if strings.Trim(text, "0123456789") == "" {
		s.token.value = json.Number(text)
		if !json.Valid([]byte(text)) {
			s.fail(fmt.Errorf("%.20s would be octal in JavaScript; put it in quotes, or drop the leading 0", text))
		}
	} else if whole, err := strconv.ParseInt(text, 0, 64); err == nil {
		s.token.value = float64(whole)
	} else if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(number, 0) {
		s.token.value = number
	} else {
		s.fail(fmt.Errorf("%.20s is not a number; put it in quotes", text))
	}
}

func (s *scanner) quoted() {
	quote := s.rest[0]
	for i := 1; i < len(s.rest) && (s.rest[i] != '\n' || quote == '`'); i++ {
		switch {
		case s.rest[i] == '\\':
			i++
		case quote == '`' && strings.HasPrefix(s.rest[i:], "${"):
			s.fail(errors.New("${...} is code; write the value out, or make this a .config.js file"))
		case s.rest[i] == quote:
			text := s.cut(i + 1)[1:i]
			if strings.Contains(text, `\`) {
				text = escapePattern().ReplaceAllStringFunc(text, unescape)
			}
			s.token.kind = valueToken
			s.token.text = text
			s.token.value = text
			return
		}
	}
	s.fail(fmt.Errorf("this text never ends; close it with %c on the same line", quote))
}

// unescape follows JavaScript, where a backslash before any other character is dropped.
func unescape(escape string) string {
	if control := strings.IndexByte("btnvfr0", escape[1]); control >= 0 {
		return "\b\t\n\v\f\r\x00"[control : control+1]
	}
	if len(escape) == 2 || escape[1] != 'u' && escape[1] != 'x' {
		return strings.TrimPrefix(escape[1:], "\n")
	}
	var units []uint16
	for digits := range strings.SplitSeq(escape[2:], `\u`) {
		unit, _ := strconv.ParseUint(digits, 16, 16) // escapePattern has checked the digits.
		units = append(units, uint16(unit))
	}
	runes := utf16.Decode(units)
	if !slices.Equal(utf16.Encode(runes), units) {
		return "\xff" // Half of a surrogate pair has no UTF-8, so the text is refused before it is sent.
	}
	return string(runes)
}
