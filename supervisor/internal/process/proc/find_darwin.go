package proc

import "slices"

// Find reads one row of the table.
func Find(pid int) (_ Process, lives bool) {
	all, _ := list() // Without a table, no process is found.
	if i := slices.IndexFunc(all, func(p Process) bool { return p.PID == pid }); i >= 0 {
		return all[i], true
	}
	return Process{}, false
}
