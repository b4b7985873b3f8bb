package ecosystem

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"gpm/cmd/internal/suggest"
	"gpm/ipc"
)

const deepestNesting = 32

func decodeTOML(name, text string) (document map[string]any, _ error) {
	if line := tooDeep(outlineOf(text)); line > 0 {
		return nil, fmt.Errorf("%s, line %d: values are nested more than %d deep; flatten them", name, line, deepestNesting)
	}
	if _, err := toml.Decode(text, &document); err != nil {
		if fault, placed := errors.AsType[toml.ParseError](err); placed {
			key := strings.TrimPrefix(fault.LastKey, "apps.")
			if key == "apps" || key == "" {
				return nil, fmt.Errorf("%s, line %d: %s", name, fault.Position.Line, fault.Message)
			}
			return nil, fmt.Errorf("%s, line %d: %s: %s", name, fault.Position.Line, key, fault.Message)
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return document, nil
}

func (f *File) parseTOML(text string) ([]ipc.Settings, error) {
	document, err := decodeTOML(f.name, text)
	if err != nil {
		return nil, err
	}
	f.line = keyLines(text, outlineOf(text))

	for _, key := range slices.Sorted(maps.Keys(document)) {
		if key != "apps" {
			f.Warnings = append(f.Warnings, fmt.Sprintf("%s: %q is outside every [[apps]] table, and is ignored%s", f.name, key, suggest.Nearest(key, []string{"apps"})))
		}
	}
	var tables []ipc.Settings
	switch apps := document["apps"].(type) {
	case []map[string]any:
		for _, table := range apps {
			tables = append(tables, table)
		}
	case []any:
		for _, item := range apps {
			table, _ := item.(map[string]any)
			tables = append(tables, table)
		}
	}
	if len(tables) == 0 {
		return nil, fmt.Errorf("%s declares no app; begin each with a line [[apps]], with two brackets", f.name)
	}
	return tables, nil
}

// outlineOf blanks the strings and comments of each line, so that what is left is structure.
func outlineOf(text string) []string {
	quoted := regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*`)
	return strings.Split(quoted.ReplaceAllStringFunc(text, func(blanked string) string {
		return "_" + strings.Repeat("\n", strings.Count(blanked, "\n"))
	}), "\n")
}

// tooDeep returns the first line that nests too far, by brackets or by dots in a key. The parser's time is quadratic in both.
func tooDeep(outline []string) int {
	depth := 0
	for i, line := range outline {
		dots := 0
		for _, c := range line {
			switch c {
			case '[', '{':
				depth++
			case ']', '}':
				depth--
			case ',':
				dots = 0
			case '.':
				dots++
			}
			if depth+dots > deepestNesting {
				return i + 1
			}
		}
	}
	return 0
}

// keyLines finds lines itself, as the parser has one position for a key that many [[apps]] tables share.
func keyLines(text string, outline []string) func(app int, key string) int {
	canonical := func(spelled string) string {
		if key, known := ipc.FindKey(spelled); known {
			return key.Name
		}
		return spelled
	}
	var apps []map[string]int
	assignment := regexp.MustCompile(`^\s*(?:\[+\s*apps\s*\.\s*)?["']?([\w-]+)["']?\s*[=.\]]`)
	inSubtable := false
	for i, line := range strings.Split(text, "\n") {
		bare := strings.Join(strings.Fields(strings.TrimRight(outline[i], "_")), "")
		if bare == "[[apps]]" {
			apps, inSubtable = append(apps, map[string]int{"": i + 1}), false
			continue
		}
		heads := strings.HasPrefix(bare, "[apps.") || strings.HasPrefix(bare, "[[apps.")
		if match := assignment.FindStringSubmatch(line); match != nil && apps != nil && bare != "" && (heads || !inSubtable) {
			if app := apps[len(apps)-1]; app[canonical(match[1])] == 0 {
				app[canonical(match[1])] = i + 1
			}
		}
		inSubtable = inSubtable || heads
	}
	return func(app int, key string) int {
		if app >= len(apps) {
			return 0
		} else if line := apps[app][canonical(key)]; line > 0 {
			return line
		}
		return apps[app][""]
	}
}
