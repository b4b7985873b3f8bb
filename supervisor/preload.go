package supervisor

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/fds"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/preload"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/keeper"
)

// addPreload has every Node process of a command load the preload first.
func (s *Supervisor) addPreload(r *revision.Revision, command *keeper.Command, env ipc.Env) error {
	if !r.Preloads() {
		return nil
	}
	s.installing.Lock()
	defer s.installing.Unlock()
	script, err := preload.Install(s.runRoot(r.Account))
	env["NODE_OPTIONS"] = strings.TrimSpace(preload.Option(script) + " " + env["NODE_OPTIONS"])
	if r.ReplacesNodeOptions && env["PATH"] != "" { // The script's folder has a node that puts the option back.
		env["GPM_PRELOAD"], env["PATH"] = preload.Option(script), filepath.Dir(script)+":"+env["PATH"]
	}
	if r.IgnoresNodeOptions() {
		command.Args = slices.Insert(slices.Clone(command.Args), 1, "--require", script)
	}
	return err
}

func addressIn(m channel.Message) (port.Address, error) {
	if m.Path != "" {
		return port.Address{Path: m.Path}, nil
	}
	ip, err := netip.ParseAddr(m.Host)
	address := port.TCPAddress(netip.AddrPortFrom(ip, m.Port), m.V6Only)
	address.UDP = m.UDP
	return address, err
}

// asked answers the preload's request for a socket. One that it only reserves, it asks for again by name.
func (a *app) asked(p *process, conn *channel.Conn, m channel.Message) {
	lease, fd, err := a.ports.Copy(p.key, m.Socket)
	if err != nil {
		lease, fd, err = a.leaseAsked(p, m)
	}
	answer := channel.Message{Type: channel.Socket, ID: m.ID}
	if err != nil {
		answer.Error = unix.ErrnoName(errnoOf(err))
		_ = conn.Send(answer) // It may have hung up.
		return
	}
	answer.Socket, answer.Shared = lease.Inode, lease.Shared
	p.promised[lease.Inode] = conn
	files := []int{fd}
	if m.Type == channel.Reserve {
		a.ports.AskMode(lease.Address, os.FileMode(m.Mode).Perm())
		fds.Close(fd)
		files = nil
	}
	_ = conn.Send(answer, files...) // If it has hung up, an audit takes the lease back.
}

func (a *app) leaseAsked(p *process, m channel.Message) (port.Lease, int, error) {
	address, err := addressIn(m)
	if err != nil {
		return port.Lease{}, -1, err
	}
	if p.PrivatePort != 0 && m.Port == p.PrivatePort && !m.UDP {
		return port.Lease{}, -1, syscall.EPERM // Nobody shares that port, so Node binds it.
	}
	return a.lease(p, m.PID, address, m.Reuse)
}

// askedToConnect answers a preload whose app is about to connect to this machine.
func (a *app) askedToConnect(p *process, conn *channel.Conn, m channel.Message) {
	answer := channel.Message{Type: channel.Probe, Last: !p.mayProbe()}
	if target, err := addressIn(m); err == nil && a.hidesPort(p, target) {
		answer.Error = unix.ErrnoName(syscall.ECONNREFUSED)
	}
	_ = conn.Send(answer) // It may have hung up.
}
