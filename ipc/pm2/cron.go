package pm2

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"gpm/ipc/launch"
)

// cronFields gives the first value of each field, seconds first, and the largest step that PM2 accepts there.
var cronFields = []struct{ first, steps int }{{0, 60}, {0, 60}, {0, 24}, {1, 31}, {1, 12}, {0, 8}}

// convertCron rewrites a cron line so that it means in gpm what it means in PM2.
func convertCron(line string) (converted any, warning string) {
	fields := strings.Fields(line)
	var changes []string
	if len(fields) == 5 || len(fields) == 6 {
		for i, field := range fields {
			fields[i] = convertCronField(field, i+len(cronFields)-len(fields))
			if fields[i] != field {
				changes = append(changes, fmt.Sprintf("%s is taken as %s", field, fields[i]))
			}
		}
	}
	parsed, _ := launch.ParseCron(strings.Join(fields, " ")) // The daemon reports an invalid line.
	times, byTheClock := parsed.(*cron.SpecSchedule)
	if !byTheClock {
		return line, ""
	}
	const star = 1 << 63
	if last := len(fields) - 1; last >= 4 && times.DowOrDom && (times.Dom|times.Dow)&star == 0 {
		const bothDays = "both day fields must match, where cron takes either; write &%s to say so"
		changes = append(changes, fmt.Sprintf(bothDays, fields[last]))
		fields[last] = "&" + fields[last]
		parsed, _ = launch.ParseCron(strings.Join(fields, " "))
	}
	switch {
	case parsed == nil:
	case parsed.Next(time.Now()).IsZero():
		return nil, fmt.Sprintf("%q is ignored, as that time never comes; 0 turns it off", line)
	case changes != nil:
		return strings.Join(fields, " "), fmt.Sprintf("in %q, as in PM2, %s", line, strings.Join(changes, ", and "))
	}
	return line, ""
}

// convertCronField rewrites a field that PM2 accepts and gpm refuses. It returns any other field unchanged.
func convertCronField(field string, index int) string {
	valid := func(field string) bool {
		line := slices.Repeat([]string{"*"}, len(cronFields))
		line[index] = field
		_, err := launch.ParseCron(strings.Join(line, " "))
		return err == nil
	}
	parts := regexp.MustCompile(`^(\*|\w+)(-\w+)?(?:/(\d+))?\**$`).FindStringSubmatch(field)
	if parts == nil || valid(field) {
		return field
	}
	from := parts[1]
	to := parts[2]
	bounds := cronFields[index]
	step, err := strconv.Atoi(parts[3])
	if from == "0" && to == "" && err == nil {
		from = "*"
	}
	choices := []string{from + to + "/" + parts[3]}
	if parts[3] == "" {
		choices = []string{from + to}
		// With a step past the end of the range, only the start matches.
	} else if step > 0 && step <= bounds.steps && valid(from+to) {
		choices = append(choices, strings.Replace(from, "*", strconv.Itoa(bounds.first), 1))
	}
	if i := slices.IndexFunc(choices, valid); i >= 0 {
		return choices[i]
	}
	return field
}
