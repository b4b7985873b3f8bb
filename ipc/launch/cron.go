package launch

import (
	"strings"

	cron "github.com/netresearch/go-cron"
)

// ParseCron reads the expression of schedule or cron_restart.
func ParseCron(expression string) (cron.Schedule, error) {
	const classic = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom
	const extensions = cron.SecondOptional | cron.Descriptor | cron.DomL | cron.DowNth
	if expression = strings.TrimSpace(expression); strings.HasPrefix(expression, "@") {
		expression = strings.ToLower(expression)
	}
	return cron.MustNewParser(classic | extensions).Parse(expression)
}
