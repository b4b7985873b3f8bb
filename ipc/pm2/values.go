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

// ConvertValue converts a value that PM2 accepts into the value that gpm's key needs, or into nil to leave the key
// unset.
// The warning says what was changed.
// A value that gpm accepts is returned unchanged, except for a cron line. So is a value that PM2 refuses too.
func ConvertValue(key string, value any) (converted any, warning string) {
	if line, isText := value.(string); isText && key == "cron_restart" {
		return convertCron(line)
	}
	_, isEnvironment := ipc.EnvironmentOf(key)
	if _, isText := value.(string); isText && value != "" && (isEnvironment || key == "env") {
		// The value is not quoted, as it may be a secret.
		return nil, "it is ignored, as it is no table of variables"
	}
	read := readerOf(key)
	if read == nil && value != "" || fits(key, value) {
		return value, ""
	}
	if read == nil || value == "" && key != "instances" {
		return nil, "it is empty, and is ignored"
	}
	switch converted, accepted := read(value); {
	case !accepted || !fits(key, converted):
		return value, ""
	case converted == nil:
		return nil, fmt.Sprintf("%s is ignored; give a value that has a meaning, or none", show(value))
	default:
		return converted, fmt.Sprintf("%s is taken as %s; write that", show(value), show(converted))
	}
}

func fits(key string, value any) bool {
	spec := ipc.DefaultSpec()
	spec.Name = "app"
	spec.Script = "app"
	spec.Cwd = "/"
	return spec.Apply(ipc.Settings{key: value}) == nil && spec.Validate() == nil
}

func show(value any) string {
	text, _ := json.Marshal(value) // A value from a flag or a file always encodes.
	return string(text)
}

// reader converts one key's value as PM2 does. It reports false for a value that PM2 refuses.
type reader func(value any) (converted any, accepted bool)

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
			converted, accepted := numeric(func(n float64) any { return min(math.Ceil(n), math.MaxInt32) })(value)
			return converted, accepted && !strings.HasPrefix(fmt.Sprint(value), "-")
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

// instances accepts any text or number. A value that does not begin with a number other than 0 means every CPU.
func instances(value any) (any, bool) {
	switch value.(type) {
	case bool, []any, map[string]any:
		return nil, false
	}
	if strings.Contains(fmt.Sprint(value), "..") { // Only gpm has ranges, so an invalid range is an error.
		return nil, false
	}
	if count, _ := leading(value); count != 0 {
		return count, true
	}
	return "max", value != "NaN" // NaN is a number from a JavaScript file, and PM2 refuses it.
}

// numeric accepts whatever JavaScript converts to a number. Zero or less leaves the key unset.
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

// exitCodes keeps only the codes from 0 to 255.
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

// items accepts a list that contains null, as an unset variable produces.
// With keepsNull, null becomes the word "null", so that later arguments keep their positions.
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
