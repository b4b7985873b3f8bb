// Package envfile reads and writes files of variables, as Node's dotenv reads them.
//
// Nothing is expanded, since a password may hold a dollar sign, and no error quotes the file.
package envfile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gpm/ipc"
)

const largestFile = 1 << 20

// Read gives a file that has a byte-order mark or CRLF the result of one that has neither.
func Read(path string) (ipc.Env, error) {
	env, _, err := Load(path)
	return env, err
}

// Load is Read, with a warning if dotenv would read the file otherwise.
func Load(path string) (_ ipc.Env, warning string, _ error) {
	text, err := readText(path)
	if err != nil {
		return nil, "", err
	}
	env, hashed, err := parse(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	if err != nil {
		return nil, "", fmt.Errorf("%s, %w", path, err)
	} else if len(hashed) > 0 {
		warning = fmt.Sprintf("%s: the # in %s is part of the value, where dotenv would begin a comment; "+
			"put the value in quotes, or a space before the comment", filepath.Base(path), strings.Join(hashed, ", "))
	}
	return env, warning, nil
}

func readText(path string) (string, error) {
	// Opening a pipe would wait.
	if info, err := os.Stat(path); os.IsNotExist(err) || err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("there is no file %s; create it, or check the path", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, largestFile+1))
	if err != nil {
		return "", err
	} else if len(data) > largestFile {
		return "", fmt.Errorf("%s is over %s; keep large values in files of their own", path, ipc.Size(largestFile))
	}
	return string(data), nil
}

// entry is a blank line, a comment, or a name with a value in one of three quotes or in none. As in
// a shell, a bare value keeps a # that follows no space.
var entry = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[ \t]*(?:(?:export[ \t]+)?([\w.-]+)((?:[ \t]*=|:)` +
		`(?:[ \t]*(?:"((?:\\"|[^"])*)"|'([^']*)'|` + "`([^`]*)`" + `)[ \t]*(?:#.*)?|[ \t]+#.*|` +
		`[ \t]*([^\s"'` + "`" + `].*?)?(?:[ \t]+#.*|[ \t]*)))|#.*|)(?:\n|$)`)
})

// parse also names the variables whose bare values have a #.
func parse(text string) (env ipc.Env, hashed []string, _ error) {
	env, hasHash := ipc.Env{}, map[string]bool{}
	for line := 1; text != ""; {
		parts := entry().FindStringSubmatch(text)
		switch {
		case parts == nil || lacksSpace(parts[2]):
			return nil, nil, fmt.Errorf("line %d: write it as NAME=value, and close each quote", line)
		case strings.ContainsRune(parts[0], 0) || !utf8.ValidString(parts[0]) && parts[1] != "":
			return nil, nil, fmt.Errorf("line %d: it is not UTF-8 text; save the file as that", line)
		case parts[1] != "":
			unescape := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`)
			env[parts[1]] = unescape.Replace(parts[3]) + strings.Join(parts[4:], "")
			hasHash[parts[1]] = strings.Contains(parts[6], "#")
		}
		line, text = line+strings.Count(parts[0], "\n"), text[len(parts[0]):]
	}
	maps.DeleteFunc(hasHash, func(_ string, has bool) bool { return !has })
	return env, slices.Sorted(maps.Keys(hasHash)), nil
}

// lacksSpace tells Logging:Level=debug, and a URL on a line of its own, from NAME: value.
func lacksSpace(afterName string) bool {
	return len(afterName) > 1 && afterName[0] == ':' && afterName[1] != ' ' && afterName[1] != '\t'
}

// Format returns a file that reads back as env.
// Its error names the variables that no such file can hold, and that it leaves out.
func Format(env ipc.Env) (_ string, err error) {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		forms := []string{
			"'" + value + "'",
			"`" + value + "`",
			`"` + strings.NewReplacer("\r", `\r`, `"`, `\"`).Replace(value) + `"`,
			value,
		}
		fits := slices.IndexFunc(forms, func(form string) bool {
			back, _, _ := parse(name + "=" + form + "\nQUOTE=\"\"") // A later quote must not change its meaning.
			return !strings.Contains(form, "\r") && maps.Equal(back, ipc.Env{"QUOTE": ""}.With(ipc.Env{name: value}))
		})
		if fits < 0 {
			err = errors.Join(err, fmt.Errorf("the variable %s cannot be written to a file", name))
		} else {
			text.WriteString(name + "=" + forms[fits] + "\n")
		}
	}
	return text.String(), err
}
