// Package ledger lists a home's processes on disk, so that those which outlive their keeper can be found.
//
// Each line is a symbolic link, named for the pid: one call makes it, whole or not at all.
package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"gpm/supervisor/internal/proc"
)

const folder = "pids"

// KeeperKey is the key of a keeper's own line, which it strikes only when it was asked to quit.
const KeeperKey = "keeper"

// Line is one process. A pid alone may be another's by now.
type Line struct {
	proc.Root
	Key   string
	birth string
}

// Enter notes a process that has not been reaped.
func Enter(home, key string, root proc.Root) error {
	path, text := pathOf(home, root.PID), fmt.Sprintf("%s %d %s", proc.Birth(root.PID), root.Tag, key)
	if os.Symlink(text, path) == nil {
		return nil
	}
	_, _ = os.MkdirAll(filepath.Dir(path), 0o700), os.Remove(path) // The second try reports what is still wrong.
	return os.Symlink(text, path)
}

// Strike removes a line, if there is one.
func Strike(home string, pid int) { _ = os.Remove(pathOf(home, pid)) }

func pathOf(home string, pid int) string { return filepath.Join(home, folder, strconv.Itoa(pid)) }

// Read lists the lines, those of earlier boots too.
func Read(home string) []Line { return Besides(home, nil) }

// Besides leaves out those of some pids, whose lines are known.
func Besides(home string, known map[int]bool) (lines []Line) {
	links, _ := os.ReadDir(filepath.Join(home, folder)) // Without the folder, there are none.
	for _, link := range links {
		var line Line
		if line.PID, _ = strconv.Atoi(link.Name()); known[line.PID] {
			continue
		}
		text, _ := os.Readlink(pathOf(home, line.PID))
		if _, err := fmt.Sscan(text, &line.birth, &line.Tag, &line.Key); err == nil {
			lines = append(lines, line)
		}
	}
	return lines
}

// OfThisBoot reports whether the machine has been running since the line was entered.
func (l Line) OfThisBoot() bool { return strings.HasPrefix(l.birth, proc.Boot()) }

// Lives reports whether the pid is still the same process's.
func (l Line) Lives() bool { return proc.Birth(l.PID) == l.birth }
