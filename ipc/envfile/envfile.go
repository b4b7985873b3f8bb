// Package envfile reads and writes files of variables, as Node's dotenv reads them.
//
// Nothing is expanded, since a password may hold a dollar sign, and no error or warning quotes the file.
//
// It is not a supported API.
package envfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"gpm/ipc"
	"gpm/ipc/textfile"
)

const largestFile = 1 << 20

// Load reads the variables of a file. A byte-order mark and CRLF make no difference.
// The warning names each line that is skipped, or that dotenv would read differently.
func Load(path string) (_ ipc.Env, warning string, _ error) {
	return LoadWith(path, textfile.Read)
}

// Reader reads a regular file of at most limit bytes.
type Reader func(path string, limit ipc.Size) ([]byte, error)

// LoadWith is Load with another way to read the file.
func LoadWith(path string, read Reader) (_ ipc.Env, warning string, _ error) {
	data, err := read(path, largestFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, "", fmt.Errorf("there is no file %s; create it, or check the path", path)
	case errors.Is(err, fs.ErrPermission):
		return nil, "", fmt.Errorf("%w; let gpm's user read it", err)
	case err != nil:
		return nil, "", fmt.Errorf("%w; name a regular file of up to %s", err, ipc.Size(largestFile))
	}
	text, err := io.ReadAll(textfile.Decode(bytes.NewReader(data))) // Another Reader may not have decoded it.
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w; save the file as UTF-8", path, err)
	}
	env, found := parse(string(text))
	return env, found.warning(filepath.Base(path)), nil
}

// parse reads a text twice, by gpm's rules and by dotenv's, and returns a caveat for each line where they differ.
func parse(text string) (ipc.Env, caveats) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	ours, skipped := scan(text, false)
	theirs, _ := scan(text, true)
	env := ipc.Env{}
	found := caveats{}
	for _, line := range skipped {
		found.add(noAssignment, line)
	}
	for name, a := range ours {
		if other, known := theirs[name]; a.caveat != "" || !known || other.value != a.value {
			found.add(cmp.Or(a.caveat, runsOn), a.line)
		}
		value, _, cut := strings.Cut(a.value, "\x00")
		if cut {
			found.add(hasNUL, a.line)
		} else if !utf8.ValidString(value) {
			found.add(notUTF8, a.line)
		}
		env[name] = value
	}
	for name, other := range theirs {
		if _, known := ours[name]; !known {
			found.add(runsOn, other.line)
		}
	}
	for i, line := range strings.Split(text, "\n") {
		if strings.ContainsAny(line, "\u2028\u2029") {
			found.add(separator, i+1)
		}
	}
	return env, found
}

// Format returns a file that reads back as env.
// Its error names the variables that no such file can hold, and that it leaves out.
func Format(env ipc.Env) (_ string, err error) {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if line := formatLine(name, env[name]); line != "" {
			text.WriteString(line)
		} else {
			err = errors.Join(err, fmt.Errorf("the variable %s cannot be written to a file", name))
		}
	}
	return text.String(), err
}

// formatLine returns an assignment that reads back as the value, preferably in a form that dotenv reads the same way.
// It returns nothing if no form reads back.
func formatLine(name, value string) (fallback string) {
	// A later quote must not change the meaning of the line.
	const later = "Q1='#'\nQ2=`#`\nQ3=\"#\"\n"
	want := ipc.Env{"Q1": "#", "Q2": "#", "Q3": "#"}.With(ipc.Env{name: value})
	for _, form := range []string{
		"'" + value + "'",
		"`" + value + "`",
		`"` + strings.NewReplacer("\r", `\r`, `"`, `\"`).Replace(value) + `"`,
		value,
	} {
		line := name + "=" + form + "\n"
		back, found := parse(line + later)
		switch {
		case !maps.Equal(back, want) || found[openQuote] != nil:
		case len(found) == 0:
			return line
		case fallback == "":
			fallback = line
		}
	}
	return fallback
}
