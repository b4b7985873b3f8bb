// Package launch holds the rules that the daemon and the CLI must agree on when they read a spec:
// which program runs a script, at what times, and with which variables.
//
// It is not a supported API.
package launch

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const longestShebang = 256

// interpreters lists, for each extension, the programs to try in order.
var interpreters = map[string][]string{
	".js": {"node"}, ".cjs": {"node"}, ".mjs": {"node"},
	".ts": {"bun", "node"}, ".mts": {"bun", "node"}, ".cts": {"bun", "node"}, ".tsx": {"bun"},
	".py": {"python", "python3"}, ".rb": {"ruby"}, ".php": {"php"}, ".pl": {"perl"}, ".sh": {"bash", "sh"},
}

// Interpreters returns the programs to try, in order, for a script whose #! line names none.
func Interpreters(path string) []string {
	extension := strings.ToLower(filepath.Ext(path))
	if extension == "" && isText(path) && len(Shebang(path)) == 0 { // as in PM2
		return []string{"node"}
	}
	return slices.Clone(interpreters[extension])
}

func isText(path string) bool {
	start := Head(path, longestShebang)
	return len(start) > 0 && !bytes.ContainsRune(start, 0)
}

// Head returns the first bytes of a regular file.
// It returns nothing if the file cannot be read, as a program may be executable without being readable.
func Head(path string, size int64) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, size))
	return start
}

// Shebang returns the words of a script's #! line. It drops a leading env that only searches PATH.
func Shebang(path string) []string {
	line, _, _ := bytes.Cut(Head(path, longestShebang), []byte{'\n'})
	command, isScript := strings.CutPrefix(strings.TrimPrefix(string(line), "\uFEFF"), "#!")
	if !isScript {
		return nil
	}
	words := strings.Fields(command)
	if len(words) > 1 && filepath.Base(words[0]) == "env" {
		rest := words[1:]
		if rest[0] == "-S" {
			rest = rest[1:]
		}
		if len(rest) > 0 && rest[0][0] != '-' && !strings.Contains(rest[0], "=") {
			return rest
		}
	}
	return words
}
