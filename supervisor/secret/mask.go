package secret

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// A secret gives way to its name between these, as in ‹DB_PASSWORD›.
const opening, closing = "‹", "›"

// Masker masks the secrets that it knows, and any other that shows by its form. A nil one knows none.
// It is safe for concurrent use. Its time grows with the text, and with the logarithm of the number of secrets.
type Masker struct {
	names  Set
	sorted []string
	starts map[string]bool // the first bytes of each secret
}

// NewMasker returns one that knows the secrets of all the sets.
func NewMasker(sets ...Set) *Masker {
	m := &Masker{names: Set{}, starts: map[string]bool{}}
	for _, set := range sets {
		for value, name := range set {
			m.names.put(name, value)
			m.starts[value[:shortestSecret]] = true
		}
	}
	m.sorted = slices.Sorted(maps.Keys(m.names))
	return m
}

// Mask puts the name of each secret in its place. It leaves alone what has been masked before.
func (m *Masker) Mask(text string) string {
	var found []span
	if m != nil && len(m.sorted) > 0 {
		found = append(m.known(text), m.escaped(text)...)
	}
	found = append(found, byForm(text, wordStops)...)
	if len(found) == 0 {
		return text
	}
	// A known secret stays ahead of the same one found by its form, as it has the better name.
	slices.SortStableFunc(found, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var masked strings.Builder
	done := 0
	for _, s := range found {
		if s.from >= done {
			masked.WriteString(text[done:s.from] + opening + s.name + closing)
		}
		done = max(done, s.to)
	}
	return masked.String() + text[done:]
}

// Lines returns a masked copy of lines that follow each other.
func (m *Masker) Lines(lines []string) []string {
	if len(lines) == 0 {
		return lines
	}
	return strings.Split(m.Mask(strings.Join(lines, "\n")), "\n")
}

// Each returns a masked copy of texts that stand alone, such as arguments.
func (m *Masker) Each(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = m.Mask(text)
	}
	return texts
}

func (m *Masker) known(text string) (found []span) {
	for at := 0; at+shortestSecret <= len(text); at++ {
		if strings.HasPrefix(text[at:], opening) {
			at += lengthOfMask(text[at:])
		} else if m.starts[text[at:at+shortestSecret]] {
			if s, matches := m.matchAt(text, at); matches {
				found = append(found, s)
				at = s.to - 1
			}
		}
	}
	return found
}

// lengthOfMask measures a text such as ‹NAME› up to its closing sign. It is 0 for any other.
func lengthOfMask(text string) int {
	end := len(opening) + run(text[len(opening):], isInName)
	if strings.HasPrefix(text[end:], closing) {
		return end
	}
	return 0
}

// matchAt finds the longest secret that begins at a place, or the start of one that has been cut.
func (m *Masker) matchAt(text string, at int) (span, bool) {
	const shortestAlone, shortestPart = 8, 20
	rest := text[at:]
	for len(rest) >= shortestSecret {
		value, length := m.nearest(rest)
		if length < shortestSecret {
			break
		}
		end := at + length
		isWhole := length == len(value) && (length >= shortestAlone || !isInsideWord(text, at, end))
		hasDots := strings.HasPrefix(text[end:], "...") || strings.HasPrefix(text[end:], `"...`)
		isCut := wasCut(text, end) || length >= shortestAlone && hasDots
		isMuch := length >= shortestPart && !strings.Contains(value, "://") && value[0] != '{'
		if isWhole || isCut || isMuch {
			return span{at, end, m.names[value]}, true
		}
		rest = rest[:length-1]
	}
	return span{}, false
}

// isInsideWord keeps a short secret such as test or 1234 from taking a part of "latest" or of a pid.
func isInsideWord(text string, from, to int) bool {
	for _, kind := range []func(byte) bool{isLetter, isDigit} {
		if all(text[from:to], kind) {
			return from > 0 && kind(text[from-1]) || to < len(text) && kind(text[to])
		}
	}
	return false
}

// nearest returns the secret that has the longest start in common with the text, and the length of that start.
func (m *Masker) nearest(text string) (value string, length int) {
	after, _ := slices.BinarySearch(m.sorted, text)
	for _, candidate := range m.sorted[max(after-1, 0):min(after+1, len(m.sorted))] {
		common := 0
		for common < min(len(candidate), len(text)) && candidate[common] == text[common] {
			common++
		}
		if common > length {
			value, length = candidate, common
		}
	}
	if length < len(value) {
		if _, isSecret := m.names[text[:length]]; isSecret {
			value = text[:length]
		}
	}
	return value, length
}
