package view

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

const longestWord = 100

// DidYouMean returns "; did you mean X?", or nothing if no known word is near.
func DidYouMean(word string, known []string) string {
	if len(word) > longestWord {
		return ""
	}
	nearest := ""
	least := max(len(word)/3, 2) + 1
	for _, candidate := range known {
		typed := strings.ToLower(word)
		meant := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(typed, meant)
		if len(typed) > 2 && strings.HasPrefix(meant, typed) {
			distance = min(distance, 2)
		}
		if distance < least && distance < max(len(typed), len(meant)) {
			nearest = candidate
			least = distance
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}
