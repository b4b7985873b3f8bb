package ecosystem

import (
	"fmt"
	"io"
	"os"
	"strings"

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
	return readAll(name, file)
}

func readAll(name string, file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(Text(file), largestFile+1))
	if len(data) > largestFile {
		return "", fmt.Errorf("%s is over %s; split it into several files", name, ipc.Size(largestFile))
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}
