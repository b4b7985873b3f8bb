package proc

import "strconv"

// Find reads one row of the table.
func Find(pid int) (_ Process, lives bool) {
	p, err := readStat(strconv.Itoa(pid), make([]byte, 1024))
	return p, err == nil
}
