package account

import (
	"io/fs"
	"os"
)

// openStepwise is never needed, as apps have no other user on macOS.
func openStepwise(string, uint32, rule) (*os.File, error) { return nil, fs.ErrPermission }
