package ecosystem

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"gpm/ipc"
	"gpm/ipc/textfile"
)

// LoadConfig reads the keys and values of an app's config: from TOML if the file's name says so,
// and otherwise from JSON.
func LoadConfig(name string) (values ipc.Values, _ error) {
	text, err := readText(name)
	if err != nil {
		return nil, err
	}
	if line := textfile.FirstLineNotUTF8(text); line > 0 {
		return nil, fmt.Errorf("%s, line %d: it is not UTF-8; save the file as UTF-8", name, line)
	}
	if formatOf(name) == tomlFormat {
		doc, err := parseTOML(text)
		if err != nil {
			return nil, located(name, err)
		}
		return ipc.ParseValues(doc.root)
	}
	err = json.Unmarshal([]byte(text), &values)
	if fault, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return nil, fmt.Errorf("%s, line %d: %w; it must be JSON, or TOML with a name that ends in .toml",
			name, lineAt(text, int(fault.Offset)), err)
	}
	if err != nil || values == nil {
		return nil, fmt.Errorf(`%s must hold one object, such as {"level": "debug"}`, name)
	}
	return values, nil
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(max(offset-1, 0), len(text))], "\n")
}
