package handoff

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Forbidden is nil unless Yama keeps gpm from reading an address out of its children. Their bind() then goes through.
func Forbidden() error {
	scope := field("/proc/sys/kernel/yama/ptrace_scope", "", 10)
	mayTrace := field("/proc/self/status", "CapEff:", 16)&(1<<unix.CAP_SYS_PTRACE) != 0
	if scope < 2 || scope == 2 && mayTrace {
		return nil
	}
	return unavailable(fmt.Sprintf("Yama's kernel.yama.ptrace_scope is %d, and gpm needs 1 or 0", scope))
}
