package rundir

import "strconv"

// shortHome is another name for the home, which is the keeper's working directory.
func (d *Dir) shortHome() string { return "/proc/" + strconv.Itoa(d.KeeperPID) + "/cwd" }
