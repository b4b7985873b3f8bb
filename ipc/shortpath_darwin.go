package ipc

import (
	"os"
	"path/filepath"
)

// WithShortPath calls use with a name for dir that is short enough for a socket's address.
func WithShortPath(dir string, use func(short string) error) error {
	scratch, err := os.MkdirTemp("/tmp", "gpm")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	link := filepath.Join(scratch, "home")
	if err := os.Symlink(dir, link); err != nil {
		return err
	}
	return use(link)
}
