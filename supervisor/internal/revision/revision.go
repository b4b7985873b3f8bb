// Package revision resolves what a user declared into exactly what runs.
package revision

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/preload"
	"gpm/supervisor/internal/proc"
)

// Source is all that a revision is made from.
type Source struct {
	Spec  ipc.Spec
	Shell ipc.Env // the environment of the shell that started the app
	File  string  `json:",omitempty"` // the ecosystem file that declares it
}

// Revision is a Source with its links followed and its programs found. It never
// changes once it is numbered, so a restart runs what was proven, wherever the links now lead.
type Revision struct {
	Source
	Number int
	Count  int
	Cwd    string
	Env    ipc.Env
	Script string
	Path   string // of the executable
	Args   []string
	Kind   kind

	Sockets []Socket       `json:",omitempty"` // from listen
	Proxy   port.Address   `json:",omitzero"`
	Trusted []netip.Prefix `json:",omitempty"`
	Health  Health         `json:",omitzero"`
}

// kind is what gpm can tell about a program before it runs.
type kind string

const (
	node           kind = "node"
	packageManager kind = "package manager"
	shell          kind = "shell" // it may run Node, or anything else
	other          kind = "other"
)

// Resolve reads the file system. Its error is an *ipc.KeyError.
func Resolve(source Source) (*Revision, error) {
	if err := source.Spec.Validate(); err != nil {
		return nil, err
	}
	r := &Revision{Source: source, Count: count(source.Spec.Instances)}
	var err error
	if r.Cwd, err = realFolder(source.Spec.Cwd); err != nil {
		return nil, &ipc.KeyError{Key: "cwd", Err: err}
	}
	r.Env = r.environment()
	for _, step := range []func() error{r.findCommand, r.readListen, r.readProxy, r.readHealthCheck} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// Preloads reports whether any Node process of the app gets its sockets from gpm.
func (r *Revision) Preloads() bool { return r.Kind != other }

// HandsOff reports whether the app runs under the filter that reports its bind() calls.
func (r *Revision) HandsOff() bool {
	return r.Spec.Clustered() && (r.Kind == shell || r.Kind == other) && !r.Activated() && !r.Proxied()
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
	case r.Kind == node || r.Kind == packageManager:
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

func count(declared *ipc.Count) int {
	switch {
	case declared == nil:
		return 1
	case *declared > 0:
		return int(*declared)
	}
	return max(proc.CPUs()+int(*declared), 1)
}

func realFolder(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("there is no folder %s; create it, or give another", path)
	}
	return filepath.EvalSymlinks(path)
}

// A shell that itself runs under a supervisor has these, and they describe that shell alone.
var notInherited = []string{
	"GPM_CHANNEL", "GPM_CONFIG", "GPM_INSTANCE", "GPM_MODE", "NODE_APP_INSTANCE", "NODE_CHANNEL_FD", "NODE_UNIQUE_ID",
	"LISTEN_FDS", "LISTEN_PID", "LISTEN_FDNAMES", "NOTIFY_SOCKET", "pm_id", "OLDPWD", "_",
}

func (r *Revision) environment() ipc.Env {
	env := ipc.Env{"PYTHONUNBUFFERED": "1"}
	maps.Copy(env, r.Shell)
	maps.DeleteFunc(env, func(name, _ string) bool { return slices.Contains(notInherited, name) })
	if options, inherited := env["NODE_OPTIONS"]; inherited {
		env["NODE_OPTIONS"] = preload.Without(options)
	}
	env["PWD"], env["name"] = r.Cwd, r.Spec.Name
	maps.Copy(env, r.Spec.Env)
	if r.Spec.Port != 0 {
		env["PORT"] = strconv.Itoa(r.Spec.Port)
	}
	return env
}
