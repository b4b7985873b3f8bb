package instance

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/revision"
)

// PIDFile returns the path of an instance's pid file by PM2's rule, or "" if the app has no pid_file.
func PIDFile(r *revision.Revision, id int) string {
	if r.Spec.PIDFile == "" {
		return ""
	}
	path := r.Locate(r.Spec.PIDFile)
	if stem, cut := strings.CutSuffix(path, ".pid"); cut {
		return stem + "-" + strconv.Itoa(id) + ".pid"
	}
	return path
}

// WritePID puts the process's pid in its pid file. It waits for the disk.
func (i *Instance) WritePID() error {
	launch := &i.run.launch
	path := PIDFile(launch.Revision, launch.ID)
	return account.Do(launch.Revision.Credential(), func() error { return writePID(path, i.run.pid) })
}

func writePID(path string, pid int) error {
	if path == os.DevNull {
		return nil
	}
	// The write is a rename, which would replace a FIFO or a device.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name another path", path)
	}
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(strconv.Itoa(pid)), 0o644, renameio.WithTempDir(folder))
}

// RemovePID removes the pid file, unless a successor has written its own pid there. It waits for the disk.
func (i *Instance) RemovePID() error {
	const longestPID = 20
	launch := &i.run.launch
	path, user := PIDFile(launch.Revision, launch.ID), launch.Revision.Credential()
	text, _ := account.ReadFile(path, user, longestPID) // A file that cannot be read is not this process's.
	if string(text) != strconv.Itoa(i.run.pid) {
		return nil
	}
	return account.Do(user, func() error { return os.Remove(path) })
}
