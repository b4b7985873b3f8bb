package ipc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"
)

const textRemedy = "convert it to UTF-8, rename the file or folder, or pass the value in a variable " +
	"of the shell or of an env_file"

// checkText refuses a request that has a string which is not UTF-8, as JSON would silently change the string.
// The error says where the string is. It does not quote the string, which may be a secret.
func checkText(request any) error {
	if command, isCommand := request.(Command); isCommand {
		command.Shell = nil // Env's JSON keeps any bytes.
		request = command
	}
	if place, found := findBytes(reflect.ValueOf(request)); found {
		return fmt.Errorf("%s is not UTF-8; %s", strings.TrimPrefix(place, "."), textRemedy)
	}
	return nil
}

// findBytes returns the path to a string that is not UTF-8, such as .apps[0].spec.cwd.
func findBytes(v reflect.Value) (place string, found bool) {
	switch v.Kind() {
	case reflect.String:
		return "", !utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return findBytes(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if place, found := findBytes(v.Field(i)); found {
				field := v.Type().Field(i)
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				return "." + cmp.Or(name, field.Name) + place, true
			}
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			name := fmt.Sprint(key)
			if !utf8.ValidString(name) {
				return fmt.Sprintf(".%q", name), true
			}
			if place, found := findBytes(item); found {
				return "." + name + place, true
			}
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return "", !utf8.Valid(v.Bytes())
		}
		for i := range v.Len() {
			if place, found := findBytes(v.Index(i)); found {
				return fmt.Sprintf("[%d]%s", i, place), true
			}
		}
	}
	return "", false
}

// CheckEscapes refuses the JSON of a Command that has a lone surrogate anywhere but in "shell".
// Python writes a byte that is not UTF-8 as a lone surrogate, and Go's parser would silently replace it.
func CheckEscapes(command []byte) error {
	var fields map[string]json.RawMessage
	if !mayHoldBytes(command) {
		return nil
	}
	if err := json.Unmarshal(command, &fields); err != nil {
		return err
	}
	delete(fields, "shell")
	for name, value := range fields {
		for _, escape := range jsonEscape().FindAllSubmatch(value, -1) {
			if escape[1] != nil {
				return fmt.Errorf("a text in %s has %s, which is not UTF-8; %s", name, escape[0], textRemedy)
			}
		}
	}
	return nil
}
