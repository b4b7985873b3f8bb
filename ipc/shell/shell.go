// Package shell writes words and commands for a POSIX shell.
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

// Command has a shell run a line under a name. The args follow the line, and the shell does not read them.
func Command(shell, line, name string, args []string) []string {
	if len(args) == 0 {
		return []string{shell, "-c", line}
	}
	return append([]string{shell, "-c", line + ` "$@"`, name}, args...)
}
