package ipc

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a span of time that is written with its unit. A bare number is milliseconds.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText writes the duration as in "1m30s".
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration as people write it.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = parseDuration(strings.ToLower(string(text)))
	return err
}

func parseDuration(word string) (Duration, error) {
	text := strings.ReplaceAll(word, " ", "")
	span, err := time.ParseDuration(text)
	if err != nil {
		span, err = time.ParseDuration(withUnit(text))
	}
	if err != nil || span < 0 || span > 365*24*time.Hour {
		return 0, fmt.Errorf("%q is not a duration; write it as 500ms, 30s, 5m or 1h, up to a year", word)
	}
	return Duration(span), nil
}

// withUnit rewrites days and a bare number, which package time does not read.
func withUnit(text string) string {
	number, inDays := strings.CutSuffix(text, "d")
	amount, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return text
	}
	if inDays {
		return fmt.Sprintf("%fh", 24*amount)
	}
	return text + "ms"
}

// Interval is a Duration that may also be written as true, for 500ms, or as false, for none.
type Interval struct{ Duration }

func parseInterval(word string) (Interval, error) {
	span, err := parseDuration(cmp.Or(map[string]string{"true": "500ms", "false": "0"}[word], word))
	return Interval{span}, err
}

// Size is a number of bytes. As in PM2, its units are powers of 1024, however they are spelled.
type Size uint64

const sizeUnits = "KMGT"

func (s Size) String() string {
	amount := float64(s)
	unit := "B"
	for i := 0; amount >= 1000 && i < len(sizeUnits); i++ {
		amount /= 1024
		unit = sizeUnits[i : i+1]
	}
	return strings.TrimSuffix(strconv.FormatFloat(amount, 'f', 1, 64), ".0") + unit
}

func parseSize(word string) (Size, error) {
	digits := strings.TrimRight(word, "kmgtib")
	amount, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	unit := word[len(digits):]
	switch {
	case unit == "" || unit == "b":
	case strings.ContainsAny(unit[:1], "kmgt") && (unit[1:] == "" || unit[1:] == "b" || unit[1:] == "ib"):
		amount *= float64(uint64(1024) << (10 * strings.Index("kmgt", unit[:1])))
	default:
		amount = -1
	}
	if err == nil && amount >= 0 && amount < 1<<53 {
		return Size(amount), nil
	}
	return 0, fmt.Errorf("%q is not a size; write it as 512M or 1.5G", word)
}
