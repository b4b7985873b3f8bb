package secret

import (
	"net/url"
	"strconv"
	"strings"
	"unicode/utf16"
)

// An unescaper reads the escape at the start of a text. Its length is 0 if there is none.
type unescaper func(text string) (plain string, length int)

// escaped finds the known secrets that appear in escaped form, as in a URL, JSON or a quoted string.
// It unescapes the text and searches that, because every language escapes a different set of characters.
func (m *Masker) escaped(text string) (found []span) {
	const deepest = 2 // as in JSON within JSON
	if strings.Contains(text, "%") {
		found = m.unescaped(text, percentEscape, deepest)
	}
	if strings.Contains(text, `\`) {
		found = append(found, m.unescaped(text, backslashEscape, deepest)...)
	}
	return found
}

func (m *Masker) unescaped(text string, unescape unescaper, depth int) []span {
	plain := make([]byte, 0, len(text))
	origins := make([]int, 0, len(text)+1) // where in the text each plain byte comes from
	for at := 0; at < len(text); {
		piece, length := unescape(text[at:])
		if length == 0 {
			piece = text[at : at+1]
			length = 1
		}
		for _, c := range []byte(piece) {
			plain = append(plain, c)
			origins = append(origins, at)
		}
		at += length
	}
	if len(plain) == len(text) {
		return nil
	}
	origins = append(origins, len(text))
	found := m.known(string(plain))
	if depth > 1 {
		found = append(found, m.unescaped(string(plain), unescape, depth-1)...)
	}
	for i, s := range found {
		found[i].from = origins[s.from]
		found[i].to = origins[s.to]
	}
	return found
}

func percentEscape(text string) (string, int) {
	const length = len("%2F")
	if text[0] != '%' || len(text) < length {
		return "", 0
	}
	plain, err := url.PathUnescape(text[:length])
	if err != nil {
		return "", 0
	}
	return plain, length
}

func backslashEscape(text string) (string, int) {
	if text[0] != '\\' || len(text) < 2 {
		return "", 0
	}
	if strings.IndexByte(`/'"`, text[1]) >= 0 {
		return text[1:2], 2
	}
	if pair := utf16.DecodeRune(codeUnit(text), codeUnit(text[min(len(text), 6):])); pair > 0xFFFF {
		return string(pair), 12
	}
	value, isRune, rest, err := strconv.UnquoteChar(text, 0)
	switch {
	case err != nil:
		return "", 0
	case isRune:
		return string(value), len(text) - len(rest)
	}
	return string([]byte{byte(value)}), len(text) - len(rest)
}

// codeUnit reads an escape such as \ud83d. It returns 0 for any other text.
func codeUnit(text string) rune {
	if len(text) < 6 || !strings.HasPrefix(text, `\u`) {
		return 0
	}
	unit, _ := strconv.ParseUint(text[2:6], 16, 16) // ParseUint returns 0 for bad digits.
	return rune(unit)
}
