package ipc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"
)

// A variable may hold any bytes, and a JSON string only Unicode. So a byte that is not UTF-8 is written as
// a lone surrogate, from \udc80 to \udcff. That is how Python writes such a variable (PEP 383).

// Environ is a list of NAME=value whose JSON keeps the bytes that are not UTF-8.
type Environ []string

// MarshalJSON writes a list of strings.
func (e Environ) MarshalJSON() ([]byte, error) {
	if e == nil {
		return []byte("null"), nil
	}
	items := make([][]byte, len(e))
	for i, variable := range e {
		items[i] = quoteBytes(variable)
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(","))), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (e *Environ) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*[]string)(e)); err != nil || !mayHoldBytes(data) {
		return err
	}
	*e = unquoteAll(data)
	return nil
}

// MarshalJSON writes an object, and keeps the bytes that are not UTF-8.
func (e Env) MarshalJSON() ([]byte, error) {
	allText := true
	for name, value := range e {
		allText = allText && utf8.ValidString(name) && utf8.ValidString(value)
	}
	if allText {
		text, err := asJSON(map[string]string(e))
		return []byte(text), err
	}
	var items [][]byte
	for _, name := range slices.Sorted(maps.Keys(e)) {
		items = append(items, fmt.Appendf(nil, "%s:%s", quoteBytes(name), quoteBytes(e[name])))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(items, []byte(","))), nil
}

// unmarshalBytes reads an object of strings that may have escaped bytes.
func (e *Env) unmarshalBytes(data []byte) error {
	var checked map[string]*string
	if err := json.Unmarshal(data, &checked); err != nil {
		return err
	}
	texts := unquoteAll(data)
	*e = e.With()
	for i := 0; i+1 < len(texts); i += 2 {
		(*e)[texts[i]] = texts[i+1]
	}
	return nil
}

func quoteBytes(text string) []byte {
	quoted := []byte{'"'}
	for text != "" {
		valid := validPrefix(text)
		part := Quote(text[:valid])
		quoted = append(quoted, part[1:len(part)-1]...)
		text = text[valid:]
		if text != "" {
			quoted = fmt.Appendf(quoted, `\udc%02x`, text[0])
			text = text[1:]
		}
	}
	return append(quoted, '"')
}

// validPrefix is the length of the UTF-8 with which a text begins.
func validPrefix(text string) (length int) {
	for length < len(text) {
		r, size := utf8.DecodeRuneInString(text[length:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		length += size
	}
	return length
}

func mayHoldBytes(data []byte) bool {
	return bytes.Contains(data, []byte(`\ud`)) || bytes.Contains(data, []byte(`\uD`))
}

var (
	jsonText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:\\.|[^"\\])*"|null`) })
	// jsonEscape matches each escape. Its group is the digits of a surrogate that is not one of a pair.
	jsonEscape = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\u(d[89a-f]..)|\\.`)
	})
)

// unquoteAll returns the strings of valid JSON in their order. A null is an empty one.
func unquoteAll(data []byte) (texts []string) {
	for _, quoted := range jsonText().FindAll(data, -1) {
		if quoted[0] == '"' {
			texts = append(texts, unquoteBytes(quoted[1:len(quoted)-1]))
		} else {
			texts = append(texts, "")
		}
	}
	return texts
}

func unquoteBytes(escaped []byte) string {
	var text []byte
	unescape := func(part []byte) string { return Unquote(fmt.Appendf(nil, `"%s"`, part)) }
	done := 0
	for _, at := range jsonEscape().FindAllSubmatchIndex(escaped, -1) {
		if at[2] < 0 {
			continue
		}
		unit, _ := strconv.ParseUint(string(escaped[at[2]:at[3]]), 16, 16) // The JSON is valid.
		if unit >= 0xdc80 && unit <= 0xdcff {
			text = append(append(text, unescape(escaped[done:at[0]])...), byte(unit))
			done = at[1]
		}
	}
	return string(text) + unescape(escaped[done:])
}
