package launch

import (
	"strings"

	cron "github.com/netresearch/go-cron"
)

// A date falls on each day of the week within this many years, even the 29th of February.
const weekdayCycle = 41

// ParseCron reads the expression of schedule or cron_restart.
// Of two day fields either must match, or both if the day of the week begins with &.
func ParseCron(expression string) (cron.Schedule, error) {
	const classic = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow
	const extensions = cron.SecondOptional | cron.Descriptor | cron.DomL | cron.DowNth
	if expression = strings.TrimSpace(expression); strings.HasPrefix(expression, "@") {
		expression = strings.ToLower(expression)
	}
	last := strings.LastIndexAny(expression, " \t") + 1
	if weekdays, both := strings.CutPrefix(expression[last:], "&"); both && weekdays != "" {
		parser := cron.MustNewParser(classic | extensions).WithMaxSearchYears(weekdayCycle)
		return parser.Parse(expression[:last] + weekdays)
	}
	return cron.MustNewParser(classic | extensions | cron.DowOrDom).Parse(expression)
}
