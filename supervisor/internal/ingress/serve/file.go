package serve

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"gpm/ipc/fileserver"
)

// file is an open, regular file that the site may publish.
type file struct {
	*os.File
	name string // from the site's root
	info fs.FileInfo
}

// published returns the path within the folder that a name leads to, if that path may be published.
func (s *site) published(name string) (string, error) {
	target, err := filepath.EvalSymlinks(filepath.Join(s.folder, name))
	if err != nil {
		return "", fs.ErrNotExist
	}
	inside, err := filepath.Rel(s.folder, target)
	// A path that leads outside begins with a dot too.
	if err != nil || inside != "." && fileserver.Hidden("/"+inside) || s.isPrivate(inside) {
		return "", fs.ErrNotExist
	}
	return inside, nil
}

// open fails with fs.ErrNotExist for all that is not to be published.
// It opens the folder anew each time, as a build may have replaced the folder.
func (s *site) open(name string) (*file, error) {
	inside, err := s.published(name)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(s.folder) // No path escapes the root, even if a link has changed since the check.
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(inside); err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	opened, err := root.OpenFile(inside, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := opened.Stat()
	if err != nil {
		opened.Close()
		return nil, err
	}
	return &file{opened, name, info}, nil
}

// tag returns the ETag. The tag includes the real path, as two releases may have files of one size and time.
func (f *file) tag() string {
	sum := sha256.Sum256(fmt.Append(nil, f.Name(), f.info.Size(), f.info.ModTime().UnixNano()))
	return fmt.Sprintf(`"%x"`, sum[:12])
}
