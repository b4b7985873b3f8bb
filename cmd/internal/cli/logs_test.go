package cli

import (
	"testing"
	"time"
)

func TestSinceIsTakenAsPeopleTypeIt(t *testing.T) {
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"10M":              "01-31 11:50",
		"2d":               "01-29 12:00",
		"09:15":            "01-31 09:15",
		"2026-01-02":       "01-02 00:00",
		"2026-01-02 03:04": "01-02 03:04",
	} {
		if got, err := parseSince(text, now); err != nil || got.Format("01-02 15:04") != want {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
}

func FuzzSince(f *testing.F) {
	for _, seed := range []string{
		"10m", "2d", "65535d", "09:15", "2026-01-31 09:15", "2026-01-31t09:15:00.5+05:30", "0000-01-01", "-1h", "10",
		"09:15:00+24:00",
	} {
		f.Add(seed)
	}
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.FixedZone("", 3600))
	f.Fuzz(func(t *testing.T, text string) {
		when, err := parseSince(text, now)
		if err != nil {
			return
		}
		var back time.Time // as the daemon reads it
		if err := back.UnmarshalText([]byte(when.Format(time.RFC3339Nano))); err != nil || !back.Equal(when) {
			t.Errorf("%q is %s, and comes back as %s, %v", text, when, back, err)
		}
		if span, err := time.ParseDuration(text); err == nil && (span < 0 || !when.Add(span).Equal(now)) {
			t.Errorf("%q is %s", text, when)
		}
	})
}
