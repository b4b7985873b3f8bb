package ipc

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// Env maps variables to their values, which may hold any bytes.
type Env map[string]string

// UnmarshalJSON has a fast path for compact JSON without escapes, which takes a quarter of the time of encoding/json.
// A new daemon decodes two Env values for each app.
func (e *Env) UnmarshalJSON(data []byte) error {
	if *e == nil {
		*e = splitEnv(string(data))
		if *e != nil {
			return nil
		}
	}
	if mayHoldBytes(data) {
		return e.unmarshalBytes(data)
	}
	return json.Unmarshal(data, (*map[string]string)(e))
}

// splitEnv decodes valid JSON of exactly the form {"a":"b","c":"d"}. It returns nil for any other form.
func splitEnv(text string) Env {
	parts := strings.Split(text, `"`)
	last := len(parts) - 1
	if last%4 != 0 || parts[0] != "{" || parts[last] != "}" || strings.Contains(text, `\`) || !utf8.ValidString(text) {
		return nil
	}
	env := make(Env, last/4)
	for i := 1; i < last; i += 4 {
		if parts[i+1] != ":" || parts[i+3] != "," && i+3 != last {
			return nil
		}
		env[parts[i]] = parts[i+2]
	}
	return env
}

// Environments holds the variables of each env_NAME key, by NAME.
type Environments map[string]Env

const mostEnvironments = 256

// EnvironmentOf returns the NAME of a key that has the form env_NAME.
func EnvironmentOf(key string) (string, bool) {
	name, prefixed := strings.CutPrefix(key, "env_")
	if !prefixed || name == "" {
		return name, false
	}
	_, known := FindKey(key)
	return name, !known
}

// AddEnvironment adds variables to the env_NAME key of that name. They override the variables that it has.
func (s *Spec) AddEnvironment(name string, value any) error {
	if value == nil {
		return nil
	}
	added, err := parseEnv(value)
	if err != nil {
		return err
	}
	if len(s.Environments) >= mostEnvironments && s.Environments[name] == nil {
		return fmt.Errorf("an app may have %d environments; remove some", mostEnvironments)
	}
	all := Environments{}
	maps.Copy(all, s.Environments)
	all[name] = all[name].With(added)
	s.Environments = all
	return nil
}

// With returns a copy of the variables with the layers added. A later layer overrides an earlier one.
func (e Env) With(layers ...Env) Env {
	merged := maps.Clone(e)
	if merged == nil {
		merged = Env{}
	}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// parseEnv turns every value into text; as in PM2, lists and tables become JSON.
func parseEnv(value any) (Env, error) {
	table := reflect.ValueOf(value)
	if table.Kind() != reflect.Map {
		return nil, errors.New("it must be a table of variables and their values")
	}
	env := Env{}
	for key, item := range table.Seq2() {
		name := fmt.Sprint(key)
		if err := checkVariable(name); err != nil {
			return nil, err
		}
		text, err := scalar(item.Interface())
		if _, isText := item.Interface().(string); err != nil && !isText {
			text, err = asJSON(item.Interface())
		}
		if reflect.ValueOf(item.Interface()).Kind() == reflect.Struct {
			err = errors.New("a date or time has many spellings; put it in quotes")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		env[name] = text
	}
	return env, nil
}

func parseEnvironments(value any) (Environments, error) {
	table := reflect.ValueOf(value)
	if table.Kind() != reflect.Map {
		return nil, errors.New("it must be a table; write each environment as a key env_NAME")
	}
	all := Environments{}
	for name, item := range table.Seq2() {
		var err error
		if all[fmt.Sprint(name)], err = parseEnv(item.Interface()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return all, nil
}

// Filter selects variables: as in PM2, a text is one whole name, and a list holds parts of names.
type Filter struct {
	Name  string
	Parts []string
}

// Selects reports whether the filter matches a variable's name.
func (f Filter) Selects(name string) bool {
	inName := func(part string) bool { return strings.Contains(name, part) }
	return name == f.Name || slices.ContainsFunc(f.Parts, inName)
}

// MarshalJSON writes the text or the list.
func (f Filter) MarshalJSON() ([]byte, error) {
	if f.Parts != nil {
		return json.Marshal(f.Parts)
	}
	return json.Marshal(f.Name)
}

func parseFilter(value any) (Filter, error) {
	if _, isBool := value.(bool); isBool {
		return Filter{}, nil
	}
	if name, isText := value.(string); isText && !strings.Contains(name, ",") {
		return Filter{Name: name}, nil
	}
	parts, err := parseList(value)
	return Filter{Parts: parts}, err
}
