package resolve

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc/envfile"
	"gpm/supervisor/internal/revision"
)

func TestAUsersLinkLeadsToNoFileOfRoots(t *testing.T) {
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		t.Skip("only root on Linux reads for another user")
	}
	folder, nobody := t.TempDir(), &syscall.Credential{Uid: 65534, Gid: 65534}
	private, link := filepath.Join(folder, "private.env"), filepath.Join(folder, ".env")
	err := errors.Join(
		os.WriteFile(private, []byte("A=1"), 0o600), os.Symlink(private, link), os.Lchown(link, 65534, 65534))
	if err != nil {
		t.Fatal(err)
	}
	r := resolver{&revision.Revision{Account: &revision.Account{Credential: *nobody}}}
	if env, _, err := envfile.LoadWith(private, r.readFile); env["A"] != "1" {
		t.Errorf("by its own name: %q, %v", env, err)
	}
	env, _, err := envfile.LoadWith(link, r.readFile)
	if err == nil || !strings.Contains(err.Error(), "owns the link") {
		t.Errorf("by the user's link: %q, %v", env, err)
	}
}
