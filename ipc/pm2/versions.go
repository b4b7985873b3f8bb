package pm2

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"gpm/ipc"
)

// packageVersion is that of the package.json nearest above a folder.
func packageVersion(folder string) string {
	for ; ; folder = filepath.Dir(folder) {
		var manifest struct{ Version string }
		if data := readSmall(filepath.Join(folder, "package.json")); json.Unmarshal(data, &manifest) == nil {
			if manifest.Version != "" {
				return manifest.Version
			}
		}
		if folder == filepath.Dir(folder) {
			return "N/A"
		}
	}
}

// readSmall is not held up by a pipe, or by a huge file, that another user has put there.
func readSmall(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(file, 1<<20)) // Half of one is no JSON.
	return data
}

type binary struct {
	path    string
	changed time.Time
}

var nodeVersions sync.Map // by binary

// nodeVersion asks the binary about a process that has not told gpm. Another user's program is never run.
func nodeVersion(app *ipc.App, i *ipc.Instance) string {
	if i.NodeVersion != "" || i.PID == 0 || filepath.Base(app.Command[0]) != "node" || app.Spec.User != "" {
		return i.NodeVersion
	}
	info, err := os.Stat(app.Command[0])
	if err != nil || !filepath.IsAbs(app.Command[0]) {
		return ""
	}
	ask, _ := nodeVersions.LoadOrStore(binary{app.Command[0], info.ModTime()}, sync.OnceValue(func() string {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		output, _ := exec.CommandContext(ctx, app.Command[0], "--version").Output() // Then it is not known.
		return strings.TrimPrefix(strings.TrimSpace(string(output)), "v")
	}))
	version, _ := ask.(func() string)
	return version()
}
