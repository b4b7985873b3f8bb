package events

import (
	"fmt"
	"strings"
)

// These helpers word the messages of notices and errors.

// Plural returns a number with its noun, as in "1 instance" or "2 instances".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Join joins items with commas.
func Join[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ", ")
}
