package proc

import "golang.org/x/sys/unix"

// Tagged calls fork. macOS has no subreaper, so there are no orphans to tell apart.
func Tagged(fork func()) (tag uint64) {
	fork()
	return 0
}

func list() ([]Process, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	processes := make([]Process, len(rows))
	for i, row := range rows {
		processes[i] = Process{
			PID:    int(row.Proc.P_pid),
			Parent: int(row.Eproc.Ppid),
			Name:   unix.ByteSliceToString(row.Proc.P_comm[:]),
			family: int(row.Eproc.Pgid),
		}
	}
	return processes, err
}
