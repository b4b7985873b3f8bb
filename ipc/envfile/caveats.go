package envfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// caveat says why a line may not be read as it was meant, and gives the remedy.
type caveat string

const (
	noAssignment caveat = "this is not NAME=value, so it is skipped; put a # before a comment, " +
		"and quotes around a value that spans lines"
	openQuote caveat = "the quote is not closed, so it is part of a value that ends with the line; close it"
	keptHash  caveat = "the # is part of the value, where dotenv would begin a comment; " +
		"put the value in quotes, or a space before the comment"
	escapedQuote caveat = `\" is read as ", where dotenv would keep the backslash; put the value in single quotes`
	runsOn       caveat = "dotenv would run a value on into the next line, after a bare NAME: or a backslash " +
		"before the closing quote; write NAME= for an empty value, and no quotes around one that ends in a backslash"
	notUTF8 caveat = "the value is not UTF-8, and the app gets its bytes unchanged, where dotenv would replace them; " +
		"save the file as UTF-8"
	hasNUL    caveat = "the value is cut at a NUL character, which no variable can hold; encode it, as with base64"
	separator caveat = "dotenv may take the character U+2028 or U+2029 for the end of a line, and gpm does not; " +
		"remove it"
)

// mostLinesNamed limits the line numbers in a warning. A file with more bad lines is not an env file.
const mostLinesNamed = 200

// caveats maps each caveat to the lines that it applies to.
type caveats map[caveat][]int

func (d caveats) add(why caveat, line int) { d[why] = append(d[why], line) }

// warning quotes nothing from the file, as even a name may be a part of a secret that lacks its quotes.
func (d caveats) warning(file string) string {
	var sentences []string
	for _, why := range slices.Sorted(maps.Keys(d)) {
		lines := slices.Compact(slices.Sorted(slices.Values(d[why])))
		var places []string
		for _, line := range lines[:min(len(lines), mostLinesNamed)] {
			places = append(places, fmt.Sprint("line ", line))
		}
		if more := len(lines) - len(places); more > 0 {
			places = append(places, fmt.Sprintf("and %d more", more))
		}
		sentences = append(sentences, fmt.Sprintf("%s, %s: %s", file, strings.Join(places, ", "), why))
	}
	return strings.Join(sentences, ". ")
}
