package systemd

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"os/user"
	"regexp"
	"slices"
	"time"
)

// InLogin reports whether a process belongs to a session of logind's. Neither setsid nor lingering changes that.
func InLogin(pid int) bool {
	groups, _ := cgroupsOf(pid) // Without cgroups, there is no session.
	return regexp.MustCompile(`/session-\w+\.scope[/\n]`).MatchString(groups)
}

// Logout returns a fault if logind will kill this process at the end of the login that has started the process.
func Logout(pid int) *Fault {
	if !InLogin(pid) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// Only logind knows: the default differs between distributions.
	settings, _ := exec.CommandContext(ctx, "busctl", "--json=short", "get-property", "org.freedesktop.login1",
		"/org/freedesktop/login1", "org.freedesktop.login1.Manager",
		"KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers").Output() // Without an answer, nothing is known.
	if account, err := user.Current(); err != nil || !killsAtLogout(settings, account.Username) {
		return nil
	}
	return &Fault{
		"logind's KillUserProcesses ends a daemon that a login has started, and its apps, at the logout",
		"run `gpm startup`, so that systemd runs it",
	}
}

// killsAtLogout applies the rules of logind.conf(5) to busctl's output.
func killsAtLogout(settings []byte, login string) bool {
	var all struct{ Data bool }
	var only, spared struct{ Data []string }
	lines := json.NewDecoder(bytes.NewReader(settings))
	switch {
	case lines.Decode(&all) != nil || lines.Decode(&only) != nil || lines.Decode(&spared) != nil:
		return false
	case slices.Contains(spared.Data, login), len(spared.Data) == 0 && login == "root":
		return false
	case len(only.Data) > 0:
		return slices.Contains(only.Data, login)
	}
	return all.Data
}
