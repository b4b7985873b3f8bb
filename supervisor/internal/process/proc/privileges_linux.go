package proc

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Privileged reports whether a program is setuid or setgid, or has capabilities.
func Privileged(program string) bool {
	info, err := os.Stat(program)
	// Getxattr fails for a file with no capabilities.
	capabilities, _ := unix.Getxattr(program, "security.capability", nil)
	return err == nil && (info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0 || capabilities > 0)
}

// DeniedPrivileges reports whether a process runs a privileged program under no_new_privs.
func DeniedPrivileges(pid int, program string) bool {
	return Privileged(program) && strings.Contains(contents("/proc/"+strconv.Itoa(pid)+"/status"), "NoNewPrivs:\t1")
}
