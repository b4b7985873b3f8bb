package ecosystem

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"gpm/ipc/textfile"
)

const largestFile = 1 << 20

// readText reads a regular file, or standard input if the name is Stdin. It turns CRLF into LF.
func readText(name string) (string, error) {
	var text []byte
	var err error
	if name == Stdin {
		text, err = textfile.ReadAll("standard input", os.Stdin, largestFile)
	} else {
		text, err = textfile.Read(name, largestFile)
	}
	switch {
	case errors.Is(err, os.ErrNotExist):
		return "", fmt.Errorf("there is no file %s; check the path", name)
	case errors.Is(err, os.ErrPermission):
		return "", err
	case errors.Is(err, textfile.ErrTooLarge):
		return "", fmt.Errorf("%w; split it into several files", err)
	case err != nil:
		return "", fmt.Errorf("%w; give a file, or - for JSON on standard input", err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}

// checkEncoding takes a parser's result, and returns an encoding error if the text is not UTF-8.
// Invalid bytes are allowed only where they reach no value, as in a comment of a JavaScript file.
func checkEncoding(text string, doc document, err error) error {
	line := textfile.FirstLineNotUTF8(text)
	if line == 0 || err == nil && !strings.ContainsRune(fmt.Sprint(doc.root, doc.exported), utf8.RuneError) {
		return err
	}
	fault := errors.New("it is not UTF-8; save the file as UTF-8, or keep such a value in an env_file")
	if err != nil && !strings.Contains(err.Error(), "UTF-8") {
		return fmt.Errorf("%w; and on line %d, %w", err, line, fault)
	}
	return syntaxError{line, fault}
}
