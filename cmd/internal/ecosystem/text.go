package ecosystem

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gpm/ipc"
)

const largestFile = 1 << 20

// Text reads as UTF-8 what begins with a byte-order mark.
func Text(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

// readText gives a file that has a byte-order mark or CRLF the text of one that has neither.
func readText(name string) (string, error) {
	if name == Stdin {
		return readAll("standard input", os.Stdin)
	}
	file, err := os.Open(name)
	if os.IsNotExist(err) {
		return "", fmt.Errorf("there is no file %s; check the path", name)
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a folder; give a file", name)
	}
	return readAll(name, file)
}

func readAll(name string, file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(Text(file), largestFile+1))
	if len(data) > largestFile {
		return "", fmt.Errorf("%s is over %s; split it into several files", name, ipc.Size(largestFile))
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

// FirstLineNotUTF8 is 0 if the whole text is UTF-8.
func FirstLineNotUTF8(text string) int {
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return i + 1
		}
	}
	return 0
}

// checkEncoding takes what a parser has made of a text, and replaces its error if the text is not UTF-8.
// Such bytes pass only where they reach no value, as in a comment of a JavaScript file.
func checkEncoding(text string, doc document, err error) error {
	line := FirstLineNotUTF8(text)
	if line == 0 || err == nil && !strings.ContainsRune(fmt.Sprint(doc.root, doc.exported), utf8.RuneError) {
		return err
	}
	fault := errors.New("it is not UTF-8; save the file as UTF-8, or keep such a value in an env_file")
	if err != nil && !strings.Contains(err.Error(), "UTF-8") {
		return fmt.Errorf("%w; and on line %d, %w", err, line, fault)
	}
	return syntaxError{line, fault}
}
