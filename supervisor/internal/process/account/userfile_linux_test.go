package account

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func TestRootReadsForAUserOnlyWhatTheUserCouldNotChoose(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root reads for other users")
	}
	root := t.TempDir()
	layout := exec.Command("sh", "-ec", `chmod 755 . ..; mkdir -m 755 etc app
		for file in etc/secret etc/twice app/secret; do echo text >$file; chmod 600 $file; done
		echo text >etc/public; chmod 644 etc/public
		ln -s ../etc/secret etc/link; ln -s "$PWD/etc/secret" app/roots-link; ln etc/twice app/hard
		ln -s ../etc/secret app/link; ln -s ../etc/public app/public; ln -s ../etc app/current
		chown -h 61003 app app/link app/public app/current`)
	layout.Dir = root
	if output, err := layout.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	user := &syscall.Credential{Uid: 61003, Gid: 61003}
	check := func(name string, allowed bool, data []byte, err error) {
		t.Helper()
		if allowed && string(data) != "text\n" || !allowed && !errors.Is(err, errUntrusted) {
			t.Errorf("%s: got %q, %v", name, data, err)
		}
	}
	for name, allowed := range map[string]struct{ private, public bool }{
		"etc/secret": {true, true}, "etc/link": {true, true}, "app/public": {true, true},
		"app/secret": {true, false}, "app/roots-link": {true, false},
		"app/link": {}, "app/hard": {}, "app/current/secret": {},
	} {
		data, err := ReadFile(filepath.Join(root, name), user, 100)
		check(name, allowed.private, data, err)
		data, err = ReadPublicFile(filepath.Join(root, name), root, user, 100)
		check(name, allowed.public, data, err)
	}
	data, err := ReadPublicFile(root+"/etc/secret", root+"/app/current", user, 100)
	check("through the app's folder", false, data, err)
}
