package ecosystem

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

func parseTOML(text string) (document, error) {
	outline := outlineOf(text)
	if line := tooDeep(outline); line > 0 {
		return document{}, syntaxError{line, errTooDeep}
	}
	var root map[string]any
	_, err := toml.Decode(text, &root)
	if fault, placed := errors.AsType[toml.ParseError](err); placed {
		if key := strings.TrimPrefix(fault.LastKey, "apps."); key != "apps" && key != "" {
			fault.Message = key + ": " + fault.Message
		}
		err = syntaxError{fault.Position.Line, errors.New(fault.Message)}
	}
	if tables, listed := root["apps"].([]map[string]any); listed {
		apps := make([]any, len(tables))
		for i, table := range tables {
			apps[i] = table
		}
		root["apps"] = apps
	}
	return document{root: root, at: &place{parts: map[string]*place{"apps": placesOfApps(text, outline)}}}, err
}

// outlineOf blanks the strings and comments of each line, so that what is left is structure.
func outlineOf(text string) []string {
	quoted := regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#[^\n]*`)
	return strings.Split(quoted.ReplaceAllStringFunc(text, func(blanked string) string {
		return "_" + strings.Repeat("\n", strings.Count(blanked, "\n"))
	}), "\n")
}

// tooDeep returns the first line that nests too deeply, by brackets or by dots in a key, or 0.
// The TOML parser's time is quadratic in both.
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

// placesOfApps finds the line of each app's keys.
// The TOML parser cannot, as it keeps one position for a key that several [[apps]] tables have.
func placesOfApps(text string, outline []string) *place {
	apps := newPlace(0)
	var app *place
	assignment := regexp.MustCompile(`^\s*(?:\[+\s*apps\s*\.\s*)?["']?([\w-]+)["']?\s*[=.\]]`)
	inSubtable := false
	for i, line := range strings.Split(text, "\n") {
		bare := strings.Join(strings.Fields(strings.TrimRight(outline[i], "_")), "")
		if bare == "[[apps]]" {
			app = newPlace(i + 1)
			inSubtable = false
			apps.parts[strconv.Itoa(len(apps.parts))] = app
			continue
		}
		heads := strings.HasPrefix(bare, "[apps.") || strings.HasPrefix(bare, "[[apps.")
		match := assignment.FindStringSubmatch(line)
		if match != nil && app != nil && bare != "" && (heads || !inSubtable) && app.parts[match[1]] == nil {
			app.parts[match[1]] = &place{line: i + 1}
		}
		inSubtable = inSubtable || heads
	}
	return apps
}
