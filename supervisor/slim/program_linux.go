package slim

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// unmapProgram lets go of the binary's pages, most of which only the start has used, or their neighbours.
// They stay in the page cache, so one that is needed again costs no read.
func unmapProgram() {
	maps, _ := os.ReadFile("/proc/self/smaps") // Without it, they stay.
	var start, end, inode uintptr
	var access, skipped string
	for line := range strings.Lines(string(maps)) {
		switch first, rest, _ := strings.Cut(line, " "); {
		case !strings.HasSuffix(first, ":"):
			if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &access, &skipped, &skipped, &inode); err != nil {
				return
			}
		// A page that the loader or a debugger has written is anonymous, and the file cannot bring it back.
		case first == "Anonymous:" && strings.TrimSpace(rest) != "0 kB":
			inode = 0
		case first == "Swap:" && strings.TrimSpace(rest) == "0 kB" && inode != 0 && !strings.Contains(access, "w"):
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED) // If it fails, they stay.
		}
	}
}
