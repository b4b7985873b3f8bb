package resolve

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"gpm/ipc"
)

// checkText refuses a path that is not UTF-8, which a link or a folder on PATH can bring in.
func (r resolver) checkText() error {
	const remedy = "is not UTF-8; rename the file or folder"
	for _, path := range []string{r.Cwd, r.Release.Target} {
		if !utf8.ValidString(path) {
			return &ipc.KeyError{Key: "cwd", Err: fmt.Errorf("the path %q %s", path, remedy)}
		}
	}
	notText := func(text string) bool { return !utf8.ValidString(text) }
	if notText(r.Path) || notText(r.Script) || slices.ContainsFunc(r.Args, notText) {
		return &ipc.KeyError{Key: "script", Err: errors.New("its real path, or that of its interpreter, " + remedy)}
	}
	return nil
}
