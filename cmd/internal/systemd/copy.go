package systemd

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"gpm/cmd/internal/npm"
)

// CopyIn is where a home keeps gpm for its unit, in place of a binary that may be gone by the next boot.
func CopyIn(home string) string { return filepath.Join(home, "bin", "gpm") }

// Program is what the unit runs.
func (u Unit) Program() string {
	if npm.Holds(u.Binary) {
		return CopyIn(u.Home)
	}
	return u.Binary
}

// RenewCopy replaces the home's copy, if there is a copy and it differs from the binary.
func RenewCopy(home, binary string) error {
	var stat syscall.Stat_t
	if syscall.Stat(CopyIn(home), &stat) != nil || sameBytes(CopyIn(home), binary) {
		return nil
	}
	return writeCopy(home, binary, &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid})
}

// copyScript replaces $1/gpm with its input, atomically and synced, but only if the new file runs.
const copyScript = `umask 077; mkdir -p "$1"; new=$1/.gpm.$$; trap 'rm -f "$new"' EXIT
dd of="$new" bs=65536 conv=fsync 2>/dev/null || { echo "the write has failed"; exit 1; }
chmod 700 "$new"; "$new" --version >/dev/null; mv -f "$new" "$1/gpm"`

// writeCopy works as the home's owner, so that root follows no link which the owner has made.
func writeCopy(home, binary string, owner *syscall.Credential) error {
	source, err := os.Open(binary)
	if err != nil {
		return err
	}
	defer source.Close()
	write := exec.Command("/bin/sh", "-ec", copyScript, "sh", filepath.Dir(CopyIn(home)))
	write.Stdin = source
	write.Dir = "/"
	write.Env = []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin"}
	if int(owner.Uid) != os.Geteuid() {
		write.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	}
	if output, err := write.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot keep a copy of gpm as %s for the boot: %w: %s; "+
			"make room there, or copy gpm to /usr/local/bin and run `gpm startup` with that one",
			CopyIn(home), err, bytes.TrimSpace(output))
	}
	return nil
}

func sameBytes(a, b string) bool {
	first, err := os.ReadFile(a)
	second, _ := os.ReadFile(b) // A file that cannot be read counts as different.
	return err == nil && bytes.Equal(first, second)
}
