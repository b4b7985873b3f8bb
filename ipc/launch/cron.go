package launch

import (
	"strings"

	cron "github.com/netresearch/go-cron"
)

// A date falls on each day of the week within this many years, even the 29th of February.
const weekdayCycle = 41

// ParseCron reads the expression of schedule or cron_restart.
// If both day fields are given, a date must match either of them.
// It must match both if one field begins with *, as in cronie, or if the day of the week begins with &.
func ParseCron(expression string) (cron.Schedule, error) {
	const classic = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow
	const extensions = cron.SecondOptional | cron.Descriptor | cron.DomL | cron.DowNth
	expression = strings.TrimSpace(expression)
	if strings.HasPrefix(expression, "@") {
		expression = strings.ToLower(expression)
	}
	last := strings.LastIndexAny(expression, " \t") + 1
	weekdays, both := strings.CutPrefix(expression[last:], "&")
	if both && weekdays != "" {
		expression = expression[:last] + weekdays
	}
	parsed, err := cron.MustNewParser(classic | extensions).WithMaxSearchYears(weekdayCycle).Parse(expression)
	fields := strings.Fields(expression)
	if times, byTheClock := parsed.(*cron.SpecSchedule); byTheClock && !both && len(fields) >= 5 {
		if !isStarred(fields[len(fields)-3]) && !isStarred(fields[len(fields)-1]) {
			times.DowOrDom = true
			// The library would also go by a star that comes later in a list.
			times.Dom &^= starBit
			times.Dow &^= starBit
		}
	}
	return parsed, err
}

// starBit is how the library marks a field that has a star.
const starBit = 1 << 63

func isStarred(field string) bool { return field[0] == '*' || field[0] == '?' }
