package systemd

import (
	"fmt"
	"os"
	"regexp"
)

// ExitOutside is the status of a unit's start that Claim has refused. Trying again would not help.
const ExitOutside = 78

// Claim fails if the caller runs in one of gpm's units and the keeper does not,
// as systemd takes a main process only from the unit's own cgroup.
func Claim(keeperPID int) error {
	unit := ownUnit()
	if unit == "" || !isOutside(unit, keeperPID) {
		return nil
	}
	return fmt.Errorf("the daemon runs outside %s, which cannot take it over; its apps go on; "+
		"to move them, run `gpm kill` and start the unit again", unit)
}

// Stopping reports whether the caller is the ExecStop of one of gpm's units.
// systemd also runs ExecStop after the keeper has quit, and by then the home may have another keeper.
func Stopping() bool { return os.Getenv("SERVICE_RESULT") != "" && ownUnit() != "" }

// Starting reports whether the caller is the ExecStart of one of gpm's units.
// An app in the unit may have a NOTIFY_SOCKET too, but from gpm.
func Starting() bool {
	return os.Getenv("NOTIFY_SOCKET") != "" && os.Getenv("GPM_CHANNEL") == "" && ownUnit() != ""
}

// ownUnit returns the gpm unit in which the caller runs, or an empty string.
func ownUnit() string {
	groups, _ := cgroupsOf(os.Getpid()) // Without cgroups, there is no unit.
	return unitIn(groups)
}

func isOutside(unit string, pid int) bool {
	groups, err := cgroupsOf(pid)
	return err == nil && unitIn(groups) != unit
}

func cgroupsOf(pid int) (string, error) {
	groups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	return string(groups), err
}

// unitIn finds a gpm unit anywhere in a cgroup's path.
// gpm makes cgroups below the unit's cgroup, and systemd runs ExecStop in a child cgroup named .control.
func unitIn(groups string) string {
	if unit := regexp.MustCompile(`/(gpm-[\w.-]*\.service)[/\n]`).FindStringSubmatch(groups); unit != nil {
		return unit[1]
	}
	return ""
}
