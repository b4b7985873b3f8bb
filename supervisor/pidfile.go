package supervisor

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"gpm/supervisor/internal/account"
	"gpm/supervisor/internal/revision"
)

// pidFile names an instance's by PM2's rule, or is empty if it has none.
func pidFile(r *revision.Revision, id int) string {
	if r.Spec.PIDFile == "" || id < 0 {
		return ""
	}
	path := r.Locate(r.Spec.PIDFile)
	if stem, cut := strings.CutSuffix(path, ".pid"); cut {
		return stem + "-" + strconv.Itoa(id) + ".pid"
	}
	return path
}

func (a *app) writePID(p *process) {
	path := pidFile(p.revision, p.ID)
	if path == "" || p.gone {
		return
	}
	err := account.Do(p.revision.Credential(), func() error {
		return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), renameio.WriteFile(path, []byte(strconv.Itoa(p.root.PID)), 0o644, renameio.WithTempDir(filepath.Dir(path))))
	})
	if err != nil {
		a.warn(p, "cannot write pid_file: %v", err)
	}
}

// removePID leaves a file that has become a successor's.
func (a *app) removePID(p *process) {
	if path := pidFile(p.revision, p.ID); path != "" {
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 20 { // Reading anything else may block.
			return
		} else if text, _ := os.ReadFile(path); string(text) == strconv.Itoa(p.root.PID) {
			a.complain(account.Do(p.revision.Credential(), func() error { return os.Remove(path) }))
		}
	}
}
