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

// cronFields has, from the second on, each field's first value and the largest step that PM2 takes.
var cronFields = []struct{ first, steps int }{{0, 60}, {0, 60}, {0, 24}, {1, 31}, {1, 12}, {0, 8}}

// takeCron writes a line so that gpm reads it as PM2 does.
func takeCron(line string) (taken any, warning string) {
	fields := strings.Fields(line)
	var odd []string
	if len(fields) == 5 || len(fields) == 6 {
		for i, field := range fields {
			if fields[i] = mendField(field, i+len(cronFields)-len(fields)); fields[i] != field {
				odd = append(odd, fmt.Sprintf("%s is taken as %s", field, fields[i]))
			}
		}
	}
	parsed, _ := launch.ParseCron(strings.Join(fields, " ")) // The daemon says what is wrong.
	times, byTheClock := parsed.(*cron.SpecSchedule)
	if !byTheClock {
		return line, ""
	}
	const star = 1 << 63
	if last := len(fields) - 1; last >= 4 && times.DowOrDom && (times.Dom|times.Dow)&star == 0 {
		odd = append(odd, fmt.Sprintf("both day fields must match, where cron takes either; write &%s to say so",
			fields[last]))
		fields[last] = "&" + fields[last]
		parsed, _ = launch.ParseCron(strings.Join(fields, " "))
	}
	switch {
	case parsed == nil:
	case parsed.Next(time.Now()).IsZero():
		return nil, fmt.Sprintf("%q is ignored, as that time never comes; 0 turns it off", line)
	case odd != nil:
		return strings.Join(fields, " "), fmt.Sprintf("in %q, as in PM2, %s", line, strings.Join(odd, ", and "))
	}
	return line, ""
}

// mendField returns what PM2 makes of a field that gpm refuses.
func mendField(field string, index int) string {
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
	from, to, bounds := parts[1], parts[2], cronFields[index]
	step, err := strconv.Atoi(parts[3])
	if from == "0" && to == "" && err == nil {
		from = "*"
	}
	choices := []string{from + to + "/" + parts[3]}
	if parts[3] == "" {
		choices = []string{from + to}
	} else if step > 0 && step <= bounds.steps && valid(from+to) { // A step past the end leaves the start.
		choices = append(choices, strings.Replace(from, "*", strconv.Itoa(bounds.first), 1))
	}
	if i := slices.IndexFunc(choices, valid); i >= 0 {
		return choices[i]
	}
	return field
}
