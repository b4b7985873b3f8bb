package instance

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/revision"
)

// PIDFile names an instance's by PM2's rule, or is empty if it has none.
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

// WritePID makes the pid file the process's. It waits for the disk.
func (i *Instance) WritePID() error {
	path := PIDFile(i.run.launch.Revision, i.run.launch.ID)
	folder := filepath.Dir(path)
	return account.Do(i.run.launch.Revision.Credential(), func() error {
		pid := []byte(strconv.Itoa(i.child.Root.PID))
		return cmp.Or(os.MkdirAll(folder, 0o755), renameio.WriteFile(path, pid, 0o644, renameio.WithTempDir(folder)))
	})
}

// RemovePID leaves a file that has become a successor's. It waits for the disk.
func (i *Instance) RemovePID() error {
	path := PIDFile(i.run.launch.Revision, i.run.launch.ID)
	// Reading anything else may block.
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 20 {
		return nil
	} else if text, _ := os.ReadFile(path); string(text) != strconv.Itoa(i.child.Root.PID) {
		return nil
	}
	return account.Do(i.run.launch.Revision.Credential(), func() error { return os.Remove(path) })
}
