package secret

import (
	"path"
	"slices"
	"strings"
)

const digits = "0123456789"

func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool       { return isUpper(c) || isLower(c) }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }
func isBase64(c byte) bool       { return isAlphanumeric(c) || c == '+' || c == '/' || c == '=' }
func isInName(c byte) bool       { return isAlphanumeric(c) || c == '_' || c == '-' || c == '.' }

// prefixLength returns how many leading bytes of the text pass the test.
func prefixLength(text string, passes func(byte) bool) int {
	for i := range len(text) {
		if !passes(text[i]) {
			return i
		}
	}
	return len(text)
}

func all(text string, passes func(byte) bool) bool { return prefixLength(text, passes) == len(text) }

// before returns the text up to the first of the stops.
func before(text, stops string) string {
	if end := strings.IndexAny(text, stops); end >= 0 {
		return text[:end]
	}
	return text
}

var blanks = strings.Fields("true false null none undefined empty unset enabled disabled required optional")

// isSecret reports whether a value is a secret, given the hint from its name. Without a hint, it reports false.
func (h hint) isSecret(value string) bool {
	const longestWord = 12
	switch {
	case h < doubtful || slices.Contains(blanks, strings.ToLower(value)) || isPath(value):
		return false
	case h == doubtful:
		// A plain value is one such as basic, 3600s or same-site.
		isInWords := func(c byte) bool { return isLetter(c) || c == '-' || c == '_' }
		isPlain := all(strings.TrimLeft(value, digits), isInWords)
		return (!isPlain || len(value) > longestWord) && !isHost(value)
	}
	return true
}

// isPath reports whether a value looks like a file's path. Base64 that happens to begin with a slash does not.
func isPath(value string) bool {
	isInPath := func(c byte) bool { return isInName(c) || strings.IndexByte("/~@+", c) >= 0 }
	if value == "" || !all(value, isInPath) {
		return false
	}
	if slices.Contains([]string{".pem", ".key", ".json", ".p12"}, path.Ext(value)) {
		return true
	}
	if strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") || strings.HasPrefix(value, "~/") {
		return true
	}
	first, _, nested := strings.Cut(value[1:], "/")
	return value[0] == '/' && nested && len(first) > 2 && (all(first, isLower) || first == "Users")
}

// isHost reports whether a value looks like a host name. Most file names and email addresses do too.
func isHost(value string) bool {
	const longestEnding = 12
	value = strings.TrimSuffix(strings.TrimRight(value, digits), ":")
	ending := strings.TrimPrefix(path.Ext(value), ".")
	isInHost := func(c byte) bool { return isInName(c) && !isUpper(c) || c == '@' || c == '/' }
	return ending != "" && len(ending) <= longestEnding && all(ending, isLower) && all(value, isInHost)
}

// isToken reports whether the value is one word with a random part of at least that length.
func isToken(value string, shortest int) bool {
	if len(value) < shortest || strings.ContainsAny(value, " \t\n") || isPath(value) || isHost(value) {
		return false
	}
	if isUUID(value) || isMadeUpPassword(value) {
		return true
	}
	parts := strings.FieldsFunc(value, func(r rune) bool { return r > 'z' || !isAlphanumeric(byte(r)) })
	random := 0
	for _, part := range parts {
		if !isWord(part) {
			random += len(part)
		}
	}
	return random >= shortest
}

func isUUID(value string) bool {
	return len(value) == 36 && strings.Count(value, "-") == 4 && strings.Trim(value, digits+"abcdefABCDEF-") == ""
}

// isMadeUpPassword reports whether a value has letters, a digit, and a symbol that ordinary settings seldom have.
func isMadeUpPassword(value string) bool {
	hasLetters := strings.ToLower(value) != strings.ToUpper(value)
	return hasLetters && strings.ContainsAny(value, digits) && strings.ContainsAny(value, "!#$%^&*") &&
		!strings.ContainsAny(value, `=:;,/(){}[]"'`)
}

// isWord reports whether a part looks written by a person, as production, worker01, 20240131, ShopBackend and k8s do.
func isWord(part string) bool {
	const short, longestNumber, longest = 4, 4, 23
	letters := strings.TrimRight(part, digits)
	switch {
	case len(part) > longest:
		return false
	case len(part) <= short || letters == "":
		return true
	case len(part)-len(letters) > longestNumber || !all(letters, isLetter):
		return false
	}
	humps := 0
	for i := 1; i < len(letters); i++ {
		if isUpper(letters[i]) && isLower(letters[i-1]) {
			humps++
		}
	}
	return humps*5 <= len(letters)
}
