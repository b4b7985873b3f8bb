package revision

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"gpm/supervisor/internal/release"

	"gpm/ipc"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/serve"
)

// ownName begins the file server's command. That of any other begins with an absolute path.
const ownName = "gpm"

// ServesFiles reports whether the app is gpm's file server. Its Path is then the folder that it serves,
// and its program is whichever binary the keeper runs at the time.
func (r *Revision) ServesFiles() bool { return len(r.Args) > 0 && r.Args[0] == ownName }

func (r *Revision) declaresSite() bool {
	return r.Spec.Script == serve.Script && serve.Configures(r.Env)
}

// composeSite takes the folder, port and host from the variables, or else from the arguments, as PM2 does.
func (r *Revision) composeSite() error {
	args := slices.Concat(r.Spec.Args, make([]string, 3))
	err := r.placeSite(cmp.Or(r.Env[serve.HostVar], args[2]), cmp.Or(r.Env[serve.PortVar], args[1]))
	if err != nil {
		return err
	} else if err := serve.Check(r.Env); err != nil {
		return &ipc.KeyError{Key: "env", Err: err}
	}
	declared := r.Locate(cmp.Or(r.Env[serve.PathVar], args[0], "."))
	r.addRelease(ipc.FindLink(declared))
	folder, err := realFolder(declared)
	if err != nil {
		return &ipc.KeyError{Key: "env", Err: fmt.Errorf("%s: %w", serve.PathVar, err)}
	}
	r.Script, r.Path, r.Args, r.Kind = folder, folder, []string{ownName, serve.Arg, folder}, other
	r.Layout = release.OfSite(folder, r.Release.Target)
	return nil
}

// placeSite puts the server behind the proxy, where a reload loses no request. A declared proxy stands.
func (r *Revision) placeSite(host, number string) error {
	spec := &r.Spec
	if len(spec.Listen) > 0 {
		err := errors.New("the file server takes no socket; give the address as proxy")
		return &ipc.KeyError{Key: "listen", Err: err}
	} else if spec.ExecMode != ipc.Fork {
		spec.ExecMode = ipc.Cluster
	}
	address := cmp.Or(number, strconv.Itoa(cmp.Or(spec.Port, serve.DefaultPort)))
	if host != "" {
		address = net.JoinHostPort(host, address)
	}
	if spec.Proxy != "" {
		if number != "" && !strings.HasSuffix(":"+spec.Proxy, ":"+number) {
			r.Caveats = append(r.Caveats, fmt.Sprintf(
				"it serves on %s, and not on %s; give --proxy to move it", spec.Proxy, address))
		}
		return nil
	} else if _, err := port.ParseAddress(address, r.Cwd); err != nil {
		return &ipc.KeyError{Key: "env", Err: fmt.Errorf("%s and %s: %w", serve.HostVar, serve.PortVar, err)}
	}
	spec.Proxy, spec.Port = address, 0
	return nil
}
