package rundir

import (
	"os"
	"path/filepath"
	"strconv"
)

// shortHome is another name for the home, in the user's own temporary folder.
func (d *Dir) shortHome() string {
	link := filepath.Join(os.TempDir(), "gpm"+strconv.Itoa(d.KeeperPID))
	_ = os.Symlink(d.Home, link) // The link exists from the second call on.
	return link
}
