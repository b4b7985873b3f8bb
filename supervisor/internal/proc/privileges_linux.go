package proc

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// DeniedPrivileges reports whether a process runs a setuid program, or one with capabilities, under no_new_privs.
func DeniedPrivileges(pid int, program string) bool {
	info, err := os.Stat(program)
	capabilities, _ := unix.Getxattr(program, "security.capability", nil) // Without any, it fails.
	if err != nil || info.Mode()&(os.ModeSetuid|os.ModeSetgid) == 0 && capabilities <= 0 {
		return false
	}
	return strings.Contains(contents("/proc/"+strconv.Itoa(pid)+"/status"), "NoNewPrivs:\t1")
}
