// Package shell quotes words and builds commands for a POSIX shell.
//
// It is not a supported API.
package shell

import (
	"strings"
	"unicode"
)

// Quote returns a word that a POSIX shell reads as the text.
func Quote(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-:=@%+,", r)
	}
	if text != "" && !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// HasSyntax reports whether a shell would do more with a line than split it at spaces.
func HasSyntax(line string) bool { return strings.ContainsAny(line, "|&;<>()$`\\\"'*?[]{}#~\n") }

// Command returns the command that runs a line in a shell.
// Any args are appended to the line without expansion, and name is then the shell's $0.
func Command(shell, line, name string, args []string) []string {
	if len(args) == 0 {
		return []string{shell, "-c", line}
	}
	return append([]string{shell, "-c", line + ` "$@"`, name}, args...)
}
