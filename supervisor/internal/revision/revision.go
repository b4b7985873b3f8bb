// Package revision resolves what a user declared into exactly what runs.
package revision

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"gpm/ipc"
	"gpm/ipc/unknown"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/internal/release"
)

// Source is all that a revision is made from.
type Source struct {
	ipc.Declaration
	Shell       ipc.Env `json:"Shell"`                 // the environment of the shell that started the app
	Environment string  `json:"Environment,omitempty"` // the env_NAME that was chosen
	// UnknownSettings are the keys of the stored spec that this binary cannot read. They are stored again.
	UnknownSettings ipc.Values `json:"-"`
}

// Revision is a Source with its links followed and its programs found. It never
// changes once it is numbered, so a restart runs what was proven, wherever the links now lead.
type Revision struct {
	Source
	Number int      `json:"Number"`
	Count  int      `json:"Count"`
	Most   int      `json:"Most,omitempty"` // the high end of a range, from Count up
	Cwd    string   `json:"Cwd"`
	Env    ipc.Env  `json:"Env"`
	Script string   `json:"Script"`
	Path   string   `json:"Path"` // of the executable
	Args   []string `json:"Args"`
	Kind   kind     `json:"Kind"`
	Pins
	// Layout is where its code is, and Code is what was there when it was made.
	Layout release.Layout `json:"Layout,omitzero"`
	Code   ipc.Code       `json:"Code,omitzero"`
	// ChangedFrom is the revision that gpm was to restart when it found this code in its place.
	ChangedFrom int `json:"ChangedFrom,omitempty"`
	// CopyOf is the revision that a rollback has made this one from, with other variables.
	CopyOf int `json:"CopyOf,omitempty"`
	// Unbuilt says what is missing to run it, which its build may yet supply.
	Unbuilt string `json:"Unbuilt,omitempty"`

	Account *Account       `json:"Account,omitempty"` // nil for the daemon's own
	Sockets []Socket       `json:"Sockets,omitempty"` // from listen
	Proxy   port.Address   `json:"Proxy,omitzero"`
	Trusted []netip.Prefix `json:"Trusted,omitempty"`
	Front   Front          `json:"Front,omitzero"`
	Health  Health         `json:"Health,omitzero"`

	// Caveats are what its operator may not expect, each with a remedy.
	Caveats []string `json:"Caveats,omitempty"`
	// ReplacesNodeOptions is set if what starts the app may do so, and so drop the preload.
	ReplacesNodeOptions bool `json:"ReplacesNodeOptions,omitempty"`
	// Unknown has the stored keys that this binary has no field for. They are stored again.
	Unknown *unknown.Keys `json:"-"`
	// Consistent is the hash of sticky clients. A revision from before that keeps its own, so an update moves none.
	Consistent bool `json:"Consistent,omitempty"`
}

// kind is what gpm can tell about a program before it runs.
type kind string

const (
	node           kind = "node"
	packageManager kind = "package manager"
	shell          kind = "shell"    // it may run Node, or anything else
	launcher       kind = "launcher" // as tsx: it runs Node
	other          kind = "other"
)

// Resolve reads the file system. Its error is an *ipc.KeyError.
func Resolve(source Source) (*Revision, error) {
	source, err := source.followLink()
	if err != nil {
		return nil, err
	}
	return resolve(source, Pins{})
}

// Again resolves the same release anew, wherever its link leads by now.
func (r *Revision) Again() (*Revision, error) { return resolve(r.Source, r.Pins) }

func resolve(source Source, pinned Pins) (*Revision, error) {
	if err := source.Spec.Validate(); err != nil {
		return nil, err
	}
	r := &Revision{Source: source, Pins: pinned, Consistent: source.Spec.Balance == ipc.Sticky}
	r.countInstances()
	for _, step := range []func() error{
		r.pinCwd, r.findAccount, r.layEnvironment, r.findCommand, r.pinSearchPaths,
		r.chooseMode, r.checkRuntime, r.mapSources,
		r.readSchedule, r.checkJob, r.checkWebhook, r.checkText,
		r.readWatch, r.readListen, r.readProxy, r.readFront, r.readHealthCheck, r.checkLimits,
		func() error { return r.CheckGuard(&r.Spec) }, r.readCode,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// chooseMode shares ports unasked only where PM2 would, so that a bot or a queue worker never starts to run twice.
func (r *Revision) chooseMode() error {
	if r.Spec.ExecMode != ipc.Auto || r.Unbuilt != "" {
		return nil
	}
	program, _, _ := strings.Cut(r.Script, " ")
	runs := r.Kind
	if runs == shell {
		runs = kindOf(program, program)
	}
	r.Spec.ExecMode = ipc.Fork
	if r.Ranged() || r.Spec.Instances != nil && *r.Spec.Instances != 1 && (runs == node || runs == packageManager) {
		r.Spec.ExecMode = ipc.Cluster
	}
	return nil
}

// Preloads reports whether any Node process of the app gets its sockets from gpm.
func (r *Revision) Preloads() bool { return r.Kind != other }

// IsNode reports whether the app is sure to run Node, and so to get the preload.
func (r *Revision) IsNode() bool {
	return r.Kind == node || r.Kind == packageManager || r.Kind == launcher
}

// IgnoresNodeOptions reports whether the app is run by a node with privileges, which takes options only as arguments.
func (r *Revision) IgnoresNodeOptions() bool { return r.Kind == node && proc.Privileged(r.Path) }

// HandsOff reports whether the app runs under the filter that reports its bind() calls.
func (r *Revision) HandsOff() bool {
	return r.Spec.Clustered() && r.Kind != node && r.Kind != packageManager && !r.Activated() && !r.Proxied()
}

// Activated reports whether the app is started with its sockets open.
func (r *Revision) Activated() bool { return len(r.Sockets) > 0 }

// Proxied reports whether the app's requests come through gpm's proxy.
func (r *Revision) Proxied() bool { return r.Proxy != port.Address{} }

// MayBindItself reports whether the app can listen without gpm hearing of it.
func (r *Revision) MayBindItself() bool {
	return r.Proxied() || r.Kind != node && !r.HandsOff() && !r.Activated()
}

// Wraps reports whether the first process only waits for the app, and passes signals on to it.
func (r *Revision) Wraps() bool { return r.Kind == packageManager }

// Sharing names the way in which the app is expected to get its sockets.
func (r *Revision) Sharing() ipc.Sharing {
	switch {
	case r.Proxied():
		return ipc.Proxy
	case r.Activated():
		return ipc.Activation
	case r.HandsOff():
		return ipc.Handoff
	case r.IsNode():
		return ipc.Preload
	}
	return ipc.Unshared
}

// Mode is the exec_mode in effect.
func (r *Revision) Mode() ipc.Mode {
	if r.Spec.Clustered() {
		return ipc.Cluster
	}
	return ipc.Fork
}

func realFolder(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("there is no folder %s; create it, or give another", path)
	}
	return filepath.EvalSymlinks(path)
}
