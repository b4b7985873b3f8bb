package keeper

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"gpm/supervisor/internal/process/proc"
)

const ledgerFolder = "pids"

// OwnKey is the key of a keeper's own line, which it strikes only when it was asked to quit.
const OwnKey = "keeper"

// LedgerLine is one process. A pid alone may be another's by now.
type LedgerLine struct {
	proc.Root
	Key   string
	birth string
}

// enterInLedger notes a process that has not been reaped.
func enterInLedger(home, key string, root proc.Root) error {
	path, text := ledgerPath(home, root.PID), fmt.Sprintf("%s %d %s", proc.Birth(root.PID), root.Tag, key)
	if os.Symlink(text, path) == nil {
		return nil
	}
	_, _ = os.MkdirAll(filepath.Dir(path), 0o700), os.Remove(path) // The second try reports what is still wrong.
	return os.Symlink(text, path)
}

// StrikeFromLedger removes a line, if there is one.
func StrikeFromLedger(home string, pid int) { _ = os.Remove(ledgerPath(home, pid)) }

func ledgerPath(home string, pid int) string {
	return filepath.Join(home, ledgerFolder, strconv.Itoa(pid))
}

// ReadLedger lists the lines, those of earlier boots too.
func ReadLedger(home string) []LedgerLine { return LedgerBesides(home, nil) }

// LedgerBesides leaves out those of some pids, whose lines are known.
func LedgerBesides(home string, known map[int]bool) (lines []LedgerLine) {
	links, _ := os.ReadDir(filepath.Join(home, ledgerFolder)) // Without the ledgerFolder, there are none.
	for _, link := range links {
		var line LedgerLine
		if line.PID, _ = strconv.Atoi(link.Name()); known[line.PID] {
			continue
		}
		text, _ := os.Readlink(ledgerPath(home, line.PID))
		if _, err := fmt.Sscan(text, &line.birth, &line.Tag, &line.Key); err == nil {
			lines = append(lines, line)
		}
	}
	return lines
}

// OfThisBoot reports whether the machine has been running since the line was entered.
func (l LedgerLine) OfThisBoot() bool { return strings.HasPrefix(l.birth, proc.Boot()) }

// Lives reports whether the pid is still the same process's.
func (l LedgerLine) Lives() bool { return proc.Birth(l.PID) == l.birth }
