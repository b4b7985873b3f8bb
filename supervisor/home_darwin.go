package supervisor

import (
	"os"
	"path/filepath"
	"strconv"
)

// shortHome is another name for the home, in the user's own temporary folder.
func (s *Supervisor) shortHome() string {
	link := filepath.Join(os.TempDir(), "gpm"+strconv.Itoa(s.keeperPID))
	_ = os.Symlink(s.home, link) // It is there from the second call on.
	return link
}
