package logs

import (
	"strconv"
	"strings"
	"time"
)

// DateFormat is a format in the tokens of Day.js, as PM2 takes it: YYYY-MM-DD HH:mm:ss [literal].
type DateFormat string

// dateTokens pairs each token with Go's layout for it. A longer token comes before its prefixes.
var dateTokens = [][2]string{
	{"YYYY", "2006"}, {"YY", "06"}, {"MMMM", "January"}, {"MMM", "Jan"}, {"MM", "01"}, {"M", "1"},
	{"DD", "02"}, {"D", "2"},
	{"dddd", "Monday"}, {"ddd", "Mon"}, {"dd", "Mon"}, {"d", ""}, {"HH", "15"}, {"H", ""}, {"hh", "03"}, {"h", "3"},
	{"mm", "04"}, {"m", "4"}, {"ss", "05"}, {"s", "5"}, {"SSS", ".000"}, {"A", "PM"}, {"a", "pm"},
	{"ZZ", "-0700"}, {"Z", "-07:00"},
}

// Format writes a time, in its own zone.
func (f DateFormat) Format(t time.Time) string {
	var text strings.Builder
	for rest := string(f); rest != ""; {
		var piece string
		piece, rest = cutToken(rest, t)
		text.WriteString(piece)
	}
	return text.String()
}

func cutToken(format string, t time.Time) (text, rest string) {
	if format[0] == '[' {
		if literal, rest, closed := strings.Cut(format[1:], "]"); closed {
			return literal, rest
		}
	}
	for _, token := range dateTokens {
		rest, found := strings.CutPrefix(format, token[0])
		if !found {
			continue
		}
		text := t.Format(token[1])
		switch token[0] {
		case "d":
			return strconv.Itoa(int(t.Weekday())), rest
		case "H":
			return strconv.Itoa(t.Hour()), rest
		case "dd":
			return text[:2], rest
		case "SSS":
			return text[1:], rest
		default:
			return text, rest
		}
	}
	return format[:1], format[1:]
}
