package pm2

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpm/ipc"
)

// ConvertValue returns a value as gpm's key takes it, or nil to leave the key unset, and a warning if that is odd.
// A value that gpm takes keeps its meaning, but for a cron line. One that PM2 refuses too comes back as it is.
func ConvertValue(key string, value any) (taken any, warning string) {
	if line, isText := value.(string); isText && key == "cron_restart" {
		return takeCron(line)
	}
	_, isEnvironment := ipc.EnvironmentOf(key)
	if _, isText := value.(string); isText && value != "" && (isEnvironment || key == "env") {
		return nil, "it is ignored, as it is no table of variables" // It may be a secret.
	}
	read := readerOf(key)
	if read == nil && value != "" || fits(key, value) {
		return value, ""
	} else if read == nil || value == "" && key != "instances" {
		return nil, "it is empty, and is ignored"
	}
	switch taken, isTaken := read(value); {
	case !isTaken || !fits(key, taken):
		return value, ""
	case taken == nil:
		return nil, fmt.Sprintf("%s is ignored; give a value that has a meaning, or none", show(value))
	default:
		return taken, fmt.Sprintf("%s is taken as %s; write that", show(value), show(taken))
	}
}

func fits(key string, value any) bool {
	spec := ipc.DefaultSpec()
	spec.Name, spec.Script, spec.Cwd = "app", "app", "/"
	return spec.Apply(ipc.Settings{key: value}) == nil && spec.Validate() == nil
}

func show(value any) string {
	text, _ := json.Marshal(value) // It has come from a flag or a file.
	return string(text)
}

// reader reports false for a value that PM2 refuses.
type reader func(value any) (taken any, isTaken bool)

func readerOf(key string) reader {
	switch key {
	case "instances":
		return instances
	case "parallel":
		return func(value any) (any, bool) { return leading(value) }
	case "kill_timeout", "listen_timeout", "restart_delay", "exp_backoff_restart_delay", "min_uptime", "watch_delay":
		return numeric(func(n float64) any {
			if year := 365 * 24 * time.Hour; n > float64(year.Milliseconds()) {
				return "365d"
			}
			return n
		})
	case "max_restarts":
		return func(value any) (any, bool) {
			taken, isTaken := numeric(func(n float64) any { return min(math.Ceil(n), math.MaxInt32) })(value)
			return taken, isTaken && !strings.HasPrefix(fmt.Sprint(value), "-")
		}
	case "port", "max_memory_restart":
		return numeric(func(n float64) any { return n })
	case "stop_exit_codes":
		return exitCodes
	case "log_type":
		return func(value any) (any, bool) {
			_, isText := value.(string)
			return nil, isText
		}
	case "args":
		return items(true)
	case "node_args", "watch", "ignore_watch", "filter_env":
		return items(false)
	}
	return nil
}

// leading returns the whole number with which a value begins.
func leading(value any) (int, bool) {
	number, err := strconv.Atoi(regexp.MustCompile(`^[-+]?\d+`).FindString(strings.TrimSpace(fmt.Sprint(value))))
	return number, err == nil
}

// instances takes any text or number. Without a number other than 0 at its start, it means every CPU.
func instances(value any) (any, bool) {
	switch value.(type) {
	case bool, []any, map[string]any:
		return nil, false
	}
	if strings.Contains(fmt.Sprint(value), "..") { // A range is gpm's own, so one that does not fit is a fault.
		return nil, false
	} else if count, _ := leading(value); count != 0 {
		return count, true
	}
	return "max", value != "NaN" // That is a JavaScript file's, and no text to PM2.
}

// numeric takes what JavaScript calls a number. One that is not above 0 leaves the key unset.
func numeric(convert func(float64) any) reader {
	return func(value any) (any, bool) {
		if list, isList := value.([]any); isList && len(list) == 1 {
			value = list[0]
		}
		number, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(value)), 64)
		if number > 0 {
			return convert(number), err == nil
		}
		return nil, err == nil
	}
}

// exitCodes leaves out those that no process can have.
func exitCodes(value any) (any, bool) {
	list, isList := value.([]any)
	if _, err := strconv.ParseFloat(fmt.Sprint(value), 64); err == nil {
		list = []any{value}
	} else if !isList {
		return nil, false
	}
	var codes []int
	for _, item := range list {
		if code, isNumber := leading(item); isNumber && code >= 0 && code <= 255 {
			codes = append(codes, code)
		}
	}
	if codes == nil {
		return nil, true
	}
	return codes, true
}

// items takes a list with null in it, as an unset variable leaves. Among arguments it keeps its place.
func items(keepsNull bool) reader {
	return func(value any) (any, bool) {
		list, isList := value.([]any)
		list = slices.DeleteFunc(slices.Clone(list), func(item any) bool { return item == nil && !keepsNull })
		for i, item := range list {
			if item == nil {
				list[i] = "null"
			}
		}
		return list, isList
	}
}
