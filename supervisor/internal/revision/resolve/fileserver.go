package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"gpm/ipc"
	"gpm/ipc/fileserver"
	"gpm/supervisor/internal/ingress/serve"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/revision/release"
	"gpm/supervisor/internal/sockets/port"
)

func (r resolver) declaresSite() bool {
	return r.Spec.Script == fileserver.Script && fileserver.Configures(r.Env)
}

// composeSite takes the folder, port and host from the variables, or else from the arguments, as PM2 does.
func (r resolver) composeSite() error {
	args := slices.Concat(r.Spec.Args, make([]string, 3))
	err := r.placeSite(cmp.Or(r.Env[fileserver.HostVar], args[2]), cmp.Or(r.Env[fileserver.PortVar], args[1]))
	if err != nil {
		return err
	}
	if err := fileserver.Check(r.Env); err != nil {
		return &ipc.KeyError{Key: "env", Err: err}
	}
	declared := r.Locate(cmp.Or(r.Env[fileserver.PathVar], args[0], "."))
	r.links().addRelease(ipc.FindLink(declared))
	folder, err := realFolder(declared)
	if err != nil {
		return &ipc.KeyError{Key: "env", Err: fmt.Errorf("%s: %w", fileserver.PathVar, err)}
	}
	r.Script, r.Path = folder, folder
	r.Args = []string{revision.FileServer, serve.Arg, folder}
	r.Kind = revision.Other
	r.Layout = release.OfSite(folder, r.Release.Target)
	return nil
}

// placeSite puts the file server behind the proxy, where a reload loses no request. A declared proxy address is kept.
func (r resolver) placeSite(host, number string) error {
	spec := &r.Spec
	if len(spec.Listen) > 0 {
		err := errors.New("the file server takes no socket; give the address as proxy")
		return &ipc.KeyError{Key: "listen", Err: err}
	}
	if spec.ExecMode != ipc.Fork {
		spec.ExecMode = ipc.Cluster
	}
	address := cmp.Or(number, strconv.Itoa(cmp.Or(spec.Port, fileserver.DefaultPort)))
	if host != "" {
		address = net.JoinHostPort(host, address)
	}
	if spec.Proxy != "" {
		if number != "" && !strings.HasSuffix(":"+spec.Proxy, ":"+number) {
			r.Caveats = append(r.Caveats, fmt.Sprintf(
				"it serves on %s, and not on %s; give --proxy to move it", spec.Proxy, address))
		}
		return nil
	}
	if _, err := port.ParseAddress(address, r.Cwd); err != nil {
		return &ipc.KeyError{Key: "env", Err: fmt.Errorf("%s and %s: %w", fileserver.HostVar, fileserver.PortVar, err)}
	}
	spec.Proxy, spec.Port = address, 0
	return nil
}
