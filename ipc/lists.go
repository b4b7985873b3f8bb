package ipc

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"
)

// Words is a list of arguments. It may be declared as one string.
type Words []string

// List is a list of items. It may be declared as one string, with commas between them.
type List []string

// Codes is a list of exit codes.
type Codes []int

// Env maps variables to their values.
type Env map[string]string

var wordPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
})

// parseWords splits a string as PM2 does, which is not as a shell does: nothing
// is escaped or expanded, and only the quotes round a whole word are removed.
func parseWords(value any) (Words, error) {
	line, isLine := value.(string)
	words, err := scalars(value)
	if !isLine || err != nil {
		return words, err
	}
	words = wordPattern().FindAllString(line, -1)
	for i, word := range words {
		if quote := word[0]; (quote == '"' || quote == '\'') && len(word) > 1 && strings.IndexByte(word[1:], quote) == len(word)-2 {
			words[i] = word[1 : len(word)-1]
		}
	}
	return words, nil
}

// scalars returns the items of a list as text. A single value is a list of one.
func scalars(value any) ([]string, error) {
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		list = reflect.ValueOf([]any{value})
	}
	texts := make([]string, list.Len())
	for i := range texts {
		var err error
		if texts[i], err = scalar(list.Index(i).Interface()); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return texts, nil
}

func parseList(value any) (list List, _ error) {
	items, err := scalars(value)
	if line, isLine := value.(string); isLine {
		items = strings.Split(line, ",")
	}
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list, err
}

func parseCodes(value any) (Codes, error) {
	items, err := scalars(value)
	if err != nil {
		return nil, err
	}
	var codes Codes
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(items, " "), ",", " ")) {
		code, err := parseWhole(word)
		if err != nil || code > 255 {
			return nil, fmt.Errorf("%q is not an exit code from 0 to 255", word)
		}
		codes = append(codes, code)
	}
	return codes, nil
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

func asJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}
