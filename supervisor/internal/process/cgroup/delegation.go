// Package cgroup gives an instance a cgroup (version 2) of its own, inside one that has been delegated to gpm.
//
// A cgroup with controllers for its children can hold no process itself. So the keeper, and all else
// that is no instance, moves into one leaf, and each instance's cgroup lies beside that.
package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gpm/ipc"
)

const (
	mount    = "/sys/fs/cgroup"
	leafName = "gpm.keeper"
)

const getOne = "run gpm under the unit that `gpm startup` writes, " +
	"or start its daemon with `systemd-run --user --scope -p Delegate=yes gpm resurrect`"

// place is the cgroup that a gpm runs in.
type place struct {
	mount string
	path  string // below the mount; empty without cgroup v2
	// settled is set if gpm has moved on from there into its leaf.
	settled bool
	user    int
	// saysDelegated asks the system's or the user's systemd about a unit.
	saysDelegated func(unit string, ofUser bool) (bool, error)
}

func placeOf(pid int) place {
	return locate(mount, contents("/proc/"+strconv.Itoa(pid)+"/cgroup"))
}

func locate(mount, membership string) place {
	p := place{mount: mount, user: os.Geteuid(), saysDelegated: askSystemd}
	for line := range strings.Lines(membership) {
		// A cgroup outside the namespace begins with two dots.
		if own, found := strings.CutPrefix(line, "0::"); found && !strings.HasPrefix(own, "/..") {
			p.path = strings.TrimSuffix(own, "\n")
		}
	}
	p.settled = path.Base(p.path) == leafName
	if p.settled {
		p.path = path.Dir(p.path)
	}
	return p
}

func (p place) dir() string { return path.Join(p.mount, p.path) }

func (p place) isOwnUnit() bool {
	is, _ := path.Match("gpm-*.service", path.Base(p.path)) // The pattern is sound.
	return is
}

func (p place) underUserManager() bool { return strings.Contains(p.path, "/user@") }

// delegation is what gpm may do in its place.
type delegation struct {
	// lack is set if gpm may do nothing. Its text is the cause, "; " and a remedy.
	lack        error
	controllers []string
	ofUser      bool
	freeSwap    bool      // there is swap, and no way to keep a cgroup out of it
	unanswered  time.Time // when systemd failed to say
}

var ownPlace = sync.OnceValue(func() place { return placeOf(os.Getpid()) })

// own has this process's delegation until that proves wrong, as to examine it may take a call to systemd.
var own struct {
	sync.Mutex // It is never held during that call.
	delegation func() delegation
	retrying   sync.Mutex // spans a second try, for which only Examine waits
}

// ownDelegation waits for the examination if there is no answer yet.
func ownDelegation() delegation {
	own.Lock()
	if own.delegation == nil {
		own.delegation = sync.OnceValue(ownPlace().examine)
	}
	answer := own.delegation
	own.Unlock()
	return answer()
}

// Examine finds out whether the limits of a spec can be enforced. It may wait for systemd, so that others need not.
func Examine(spec *ipc.Spec) {
	const pause = 30 * time.Second
	if !hasLimits(spec) {
		return
	}
	own.retrying.Lock()
	defer own.retrying.Unlock()
	if at := ownDelegation().unanswered; !at.IsZero() && time.Since(at) > pause {
		d := ownPlace().examine()
		own.Lock()
		defer own.Unlock()
		own.delegation = func() delegation { return d }
	}
}

func forgetDelegation() {
	own.Lock()
	defer own.Unlock()
	own.delegation = nil
}

// examine finds out what gpm may do in the place. It writes nothing.
func (p place) examine() delegation {
	switch delegated, err := p.isDelegated(); {
	case runtime.GOOS != "linux":
		return delegation{lack: errors.New("only Linux has cgroups; max_memory_restart needs none")}
	case p.path == "" || !exists(p.mount+"/cgroup.controllers"):
		return delegation{lack: errors.New("this host does not use cgroup v2; " +
			"boot it with systemd.unified_cgroup_hierarchy=1, and run gpm under the unit that `gpm startup` writes")}
	case delegated:
	case err != nil:
		const silent = "systemd has not said whether gpm's cgroup is delegated (%w); reload the app once systemctl works"
		return delegation{lack: fmt.Errorf(silent, err), unanswered: time.Now()}
	case p.path == "/" && p.isNamespaceRoot():
		return delegation{lack: errors.New("this container may not write to its cgroup; " +
			"set the limits on the container, or give it a writable " + mount)}
	case p.isOwnUnit():
		return delegation{lack: fmt.Errorf("%s was started without Delegate=yes; "+
			"run `gpm startup` again, and restart the unit", path.Base(p.path))}
	default:
		return delegation{lack: errors.New("no cgroup is delegated to gpm; " + getOne)}
	}
	hasSwap := strings.Count(contents("/proc/swaps"), "\n") > 1
	return delegation{
		controllers: strings.Fields(contents(p.dir() + "/cgroup.controllers")),
		ofUser:      p.underUserManager(),
		freeSwap:    hasSwap && !exists(p.dir()+"/memory.swap.max"),
	}
}

func (d delegation) has(controller string) bool { return slices.Contains(d.controllers, controller) }

// isDelegated takes more than the right to write: root may write to any cgroup, and a user to all of its systemd's.
func (p place) isDelegated() (bool, error) {
	for _, name := range []string{".", "cgroup.procs", "cgroup.subtree_control"} {
		if unix.Access(path.Join(p.dir(), name), unix.W_OK) != nil {
			return false, nil
		}
	}
	switch unit := path.Base(p.path); {
	case p.path == "/":
		return p.isNamespaceRoot(), nil
	case p.user != 0 && !p.underUserManager(), p.isMarked():
		return true, nil
	case path.Ext(unit) == ".service" || path.Ext(unit) == ".scope":
		return p.saysDelegated(unit, p.underUserManager())
	}
	return false, nil
}

// isNamespaceRoot goes by a file that the machine's root cgroup lacks.
func (p place) isNamespaceRoot() bool { return exists(p.mount + "/cgroup.type") }

// isMarked finds the mark of the system's systemd, from version 251. A user's sets none.
func (p place) isMarked() bool {
	value := make([]byte, 1)
	_, err := unix.Getxattr(p.dir(), "user.delegate", value)
	return err == nil && value[0] == '1'
}

func askSystemd(unit string, ofUser bool) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	manager := "--system"
	if ofUser {
		manager = "--user"
	}
	// The daemon has no PATH.
	cmd := exec.CommandContext(ctx, "/usr/bin/env", "systemctl", manager, "show", "--property=Delegate", "--", unit)
	cmd.Env = []string{
		"PATH=/usr/bin:/bin:/run/current-system/sw/bin", "XDG_RUNTIME_DIR=/run/user/" + strconv.Itoa(os.Geteuid()),
	}
	answer, err := cmd.Output()
	return string(answer) == "Delegate=yes\n", err
}

// contents is empty for a file that cannot be read.
func contents(file string) string {
	data, _ := os.ReadFile(file)
	return string(data)
}

func exists(file string) bool { return unix.Access(file, unix.F_OK) == nil }
