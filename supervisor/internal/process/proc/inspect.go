package proc

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Inspection is a debugger's view of a process.
type Inspection struct {
	// Memory is a descriptor that reads the process's memory. The caller closes the descriptor.
	Memory int
	// Call is the system call that the main thread is in, as proc_pid_syscall(5) has it.
	Call string
}

// Inspect opens a process for inspection, and does not stop it. It needs the right to trace the process, and /proc.
func Inspect(pid int) (Inspection, error) {
	dir := "/proc/" + strconv.Itoa(pid)
	memory, err := unix.Open(dir+"/mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	call, _ := os.ReadFile(dir + "/syscall") // Some kernels lack this file.
	return Inspection{Memory: memory, Call: string(call)}, err
}
