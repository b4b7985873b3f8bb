package proc

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Inspection is a debugger's view of a process.
type Inspection struct {
	// Memory is a descriptor that reads the process's memory. The caller closes it.
	Memory int
	// Call is the system call that the main thread is in, as proc_pid_syscall(5) has it.
	Call string
}

// Inspect does not stop the process. It needs the right to trace the process, and /proc.
func Inspect(pid int) (Inspection, error) {
	dir := "/proc/" + strconv.Itoa(pid)
	memory, err := unix.Open(dir+"/mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	call, _ := os.ReadFile(dir + "/syscall") // Some kernels lack it.
	return Inspection{Memory: memory, Call: string(call)}, err
}

// File is an open descriptor of a process.
type File struct {
	FD int
	// Target is a path, or a name such as pipe:[123].
	Target string
}

// Files lists the descriptors of a process. It is empty for one that has gone or hides them, and without /proc.
func (p Process) Files() (files []File) {
	dir := "/proc/" + strconv.Itoa(p.PID) + "/fd/"
	links, _ := os.ReadDir(dir)
	for _, link := range links {
		if target, err := os.Readlink(dir + link.Name()); err == nil {
			fd, _ := strconv.Atoi(link.Name())
			files = append(files, File{fd, target})
		}
	}
	return files
}
