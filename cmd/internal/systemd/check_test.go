package systemd

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpm/ipc"
)

func TestCheckFindsEachFaultInTurn(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	folder := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", folder)
	me, err := user.Current()
	must(err)
	u := Unit{
		Account:     me,
		Home:        folder,
		OfUser:      true,
		Binary:      filepath.Join(folder, "100% gpm"),
		StopTimeout: StopTimeout(nil),
	}
	apps := []ipc.App{
		{Name: "a", Spec: ipc.Spec{KillTimeout: new(ipc.Duration(3 * time.Minute)), DependsOn: ipc.List{"b"}}},
		{Name: "b", Spec: ipc.Spec{KillTimeout: new(ipc.Duration(2 * time.Minute)), DependsOn: ipc.List{"a", "gone"}}},
	}
	finds := func(fault, cure string) {
		t.Helper()
		summary, remedy := Check(folder, apps)
		if !strings.Contains(summary, fault) || !strings.Contains(remedy, cure) {
			t.Errorf("got %q and %q, want %q and %q", summary, remedy, fault, cure)
		}
	}
	write := func() {
		text, err := u.Text()
		must(err)
		must(u.write(text))
	}

	finds("no unit", "gpm startup")
	write()
	finds("not enabled", "systemctl --user enable "+u.Name())
	wants := filepath.Join(folder, "systemd/user/default.target.wants")
	must(os.Mkdir(wants, 0o755))
	must(os.Symlink(u.Path(), filepath.Join(wants, u.Name())))
	finds(u.Binary+", which is gone", "startup --user")
	must(os.WriteFile(u.Binary, nil, 0o755))
	finds("allows 5m0s for a stop, and the apps may take 5m10s", "startup --user")

	text, err := u.Text()
	must(err)
	must(u.write(strings.Replace(text, "\nExecStop=", "\n#", 1)))
	finds("kills the apps with no drain", "startup --user")
	must(os.Mkdir(u.Path()+".d", 0o755))
	must(os.WriteFile(u.Path()+".d/override.conf", []byte("[Service]\nExecStop=gpm kill\n"), 0o644))
	finds("allows 5m0s", "startup --user")

	must(u.write(strings.Replace(text, "\nDelegate=", "\n#", 1)))
	finds("is outdated: with no Delegate", "startup --user")
	if Outdated(folder) == nil || Outdated(t.TempDir()) != nil {
		t.Error("only a unit that exists can be outdated")
	}

	u.StopTimeout = StopTimeout(apps)
	write()
	if faults := u.Faults(); len(faults) > 0 { // They are this machine's.
		finds(faults[0].Summary, faults[0].Remedy)
	} else {
		finds("starts the apps at boot", "")
	}
}
