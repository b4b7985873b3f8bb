package handoff

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Forbidden returns an error if Yama keeps gpm from reading an address out of its children's memory.
// The kernel then carries out their bind() unchanged.
func Forbidden() error {
	scope := field("/proc/sys/kernel/yama/ptrace_scope", "", 10)
	mayTrace := field("/proc/self/status", "CapEff:", 16)&(1<<unix.CAP_SYS_PTRACE) != 0
	if scope < 2 || scope == 2 && mayTrace {
		return nil
	}
	return unavailable(fmt.Sprintf("Yama's kernel.yama.ptrace_scope is %d, and gpm needs 1 or 0", scope))
}
