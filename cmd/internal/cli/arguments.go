package cli

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// checkArguments refuses an argument that is not UTF-8, as the daemon would get it changed.
// It does not quote the argument, which may be a secret.
func checkArguments(args []string) error {
	for i, arg := range args {
		if utf8.ValidString(arg) {
			continue
		}
		place := fmt.Sprintf("argument %d of this command", i+1)
		if flag, _, hasValue := strings.Cut(arg, "="); hasValue && strings.HasPrefix(flag, "-") {
			place = flag + ": " + place
		} else if i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") {
			place += fmt.Sprintf(" (after %s)", args[i-1])
		}
		return fmt.Errorf("%s is not UTF-8; convert it to UTF-8, rename the file or folder, "+
			"or pass the value in a variable", place)
	}
	return nil
}
