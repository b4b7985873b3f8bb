package ipc

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"
)

// MaxMessage is the most bytes that a line on the child channel may have, without its newline.
const MaxMessage = 1 << 20

const deepestJSON = 1000

// CheckJSON refuses JSON that Go's parser accepts but a later reader may not:
// bytes that are not UTF-8, and nesting that would be too deep inside an event or a saved file.
func CheckJSON(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8; send other bytes as base64")
	}
	for i, depth, quoted := 0, 0, false; i < len(text) && len(text) > deepestJSON; i++ {
		c := text[i]
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == ']' || c == '}':
			depth--
		case c == '[' || c == '{':
			depth++
			if depth > deepestJSON {
				return fmt.Errorf("its values are nested more than %d deep; flatten them", deepestJSON)
			}
		}
	}
	return nil
}

// Values maps the keys of an app's config to JSON values.
type Values map[string]json.RawMessage

// Config is the config that every instance of an app receives. Version is 0 if the app has never had one.
type Config struct {
	Version int    `json:"version"`
	Data    Values `json:"data"`
}

// ConfigChange is the body of POST /v1/config.
type ConfigChange struct {
	Target string   `json:"target"` // one app
	Set    Values   `json:"set,omitempty"`
	Unset  []string `json:"unset,omitempty"`
	// Replace removes every key that is not in Set.
	Replace bool `json:"replace,omitempty"`
}

// ConfigResult is the answer to a ConfigChange.
type ConfigResult struct {
	App        string     `json:"app"`
	Version    int        `json:"version"`
	Changed    bool       `json:"changed"`
	Deliveries []Delivery `json:"instances"`
}

// Message is the body of POST /v1/send and POST /v1/call.
type Message struct {
	Targets []string        `json:"targets"`
	Data    json.RawMessage `json:"data"`
	Timeout Duration        `json:"timeout,omitempty"` // of a call; DefaultCallTimeout if it is zero
}

// DefaultCallTimeout is how long a call waits for its replies.
const DefaultCallTimeout = Duration(10 * time.Second)

// Way is how an instance was reached.
type Way string

// The ways to reach an instance.
const (
	ByChannel Way = "channel"
	BySignal  Way = "signal" // config_signal, after the file was replaced
	ByFile    Way = "file"   // only $GPM_CONFIG was replaced, as the instance does not listen for messages
)

// Delivery is what became of a message to one instance. It has a Way or an Error.
type Delivery struct {
	App   string          `json:"app"`
	ID    int             `json:"id"`
	Index int             `json:"index"`
	PID   int             `json:"pid"`
	Way   Way             `json:"way,omitempty"`
	Data  json.RawMessage `json:"data,omitempty"` // the reply to a call
	// Error is a message from gpm as a JSON string, or the error value that the instance replied with.
	Error json.RawMessage `json:"error,omitempty"`
}

// MapQuery is the query of POST /v1/map.
type MapQuery struct {
	Target      string // one app
	Concurrency int    // how many calls each instance has at a time
	Retries     int    // how often a call is retried if its worker dies
	Timeout     Duration
}

// JobResult is an item of the answer to POST /v1/map: the result of the call for one input line.
// An item without a Line says why the answer ends early.
type JobResult struct {
	Line  int             `json:"line,omitempty"`
	Data  json.RawMessage `json:"data,omitempty"`
	Error json.RawMessage `json:"error,omitempty"`
}

// Quote returns a text as JSON.
func Quote(text string) json.RawMessage {
	quoted, _ := asJSON(text) // A string always encodes.
	return json.RawMessage(quoted)
}

// Unquote returns the text in a JSON string, and any other value as it is.
func Unquote(value json.RawMessage) string {
	var text string
	if len(value) > 0 && value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// ParseValues converts a table from a parsed file into config values.
func ParseValues(value any) (Values, error) {
	table := reflect.ValueOf(value)
	if table.Kind() != reflect.Map {
		return nil, errors.New("it must be a table of keys and their values")
	}
	values := Values{}
	size := 0
	for key, item := range table.Seq2() {
		text, err := asJSON(item.Interface())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		values[fmt.Sprint(key)] = json.RawMessage(text)
		size += len(text)
	}
	if size > MaxMessage {
		return nil, errors.New(
			"it is over 1 MiB, the limit for a message; keep large data in a file, and put its path here")
	}
	return values, nil
}
