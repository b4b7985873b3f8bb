package pm2

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/ipc/textfile"
)

// packageVersion is that of the package.json nearest above a folder.
func packageVersion(folder string) string {
	for ; ; folder = filepath.Dir(folder) {
		var manifest struct{ Version string }
		text, err := textfile.Read(filepath.Join(folder, "package.json"), largestManifest)
		if err == nil && json.Unmarshal(text, &manifest) == nil && manifest.Version != "" {
			return manifest.Version
		}
		if folder == filepath.Dir(folder) {
			return "N/A"
		}
	}
}

const largestManifest = 1 << 20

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
