package systemd

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// ExitOutside is the status of a unit's start that Claim has refused. Trying again would not help.
const ExitOutside = 78

// Claim fails if the caller runs in one of gpm's units and the keeper does not,
// as systemd takes a main process only from the unit's own cgroup.
func Claim(keeperPID int) error {
	groups, _ := os.ReadFile("/proc/self/cgroup") // Without cgroups, there is no unit.
	unit := regexp.MustCompile(`/(gpm-[\w.-]*\.service)\n`).FindSubmatch(groups)
	if unit == nil || !isOutside(string(unit[1]), keeperPID) {
		return nil
	}
	return fmt.Errorf("the daemon runs outside %s, which cannot take it over; its apps go on; to move them, run `gpm kill` and start the unit again", unit[1])
}

func isOutside(unit string, pid int) bool {
	groups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	return err == nil && !strings.Contains(string(groups), "/"+unit+"\n")
}
