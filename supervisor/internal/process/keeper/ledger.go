package keeper

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"gpm/supervisor/internal/process/proc"
)

// The ledger lists the running processes on disk, for the case that both the keeper and the daemon are killed.
// Each line is a symbolic link that is named after a pid.
const ledgerFolder = "pids"

// OwnKey is the key of a keeper's own line. The line stays until the keeper quits or is replaced.
const OwnKey = "keeper"

// LedgerLine identifies one process. The pid alone may belong to another process by now.
type LedgerLine struct {
	proc.Root
	Key   string
	birth string
}

// enterInLedger notes a process that has not been reaped.
func enterInLedger(home, key string, root proc.Root) error {
	path := ledgerPath(home, root.PID)
	text := fmt.Sprintf("%s %d %s", proc.Birth(root.PID), root.Tag, key)
	if os.Symlink(text, path) == nil {
		return nil
	}
	// The second try reports whatever is still wrong.
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	_ = os.Remove(path)
	return os.Symlink(text, path)
}

// StrikeFromLedger removes the line of a pid, if the ledger has that line.
func StrikeFromLedger(home string, pid int) { _ = os.Remove(ledgerPath(home, pid)) }

func ledgerPath(home string, pid int) string {
	return filepath.Join(home, ledgerFolder, strconv.Itoa(pid))
}

// ReadLedger lists all lines, including the lines from earlier boots.
func ReadLedger(home string) []LedgerLine { return LedgerBesides(home, nil) }

// LedgerBesides lists all lines but those of the known pids.
func LedgerBesides(home string, known map[int]bool) (lines []LedgerLine) {
	links, _ := os.ReadDir(filepath.Join(home, ledgerFolder)) // Without the folder, there are no lines.
	for _, link := range links {
		var line LedgerLine
		line.PID, _ = strconv.Atoi(link.Name())
		if known[line.PID] {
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

// Lives reports whether the pid still belongs to the same process.
func (l LedgerLine) Lives() bool { return proc.Birth(l.PID) == l.birth }
