package port

import (
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

// ParseAddress reads [HOST:]PORT or unix:PATH. A relative path is from folder.
func ParseAddress(text, folder string) (addr.Address, error) {
	if path, local := strings.CutPrefix(text, "unix:"); local && path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(folder, path)
		}
		if len(path) > addr.LongestPath {
			return addr.Address{}, fmt.Errorf("%s is too long for a socket; choose a path of up to %d bytes",
				path, addr.LongestPath)
		}
		return addr.Address{Path: filepath.Clean(path)}, nil
	}
	host, service, err := net.SplitHostPort(text)
	if err != nil {
		host, service = "", text
	}
	switch strings.ToLower(host) {
	case "localhost":
		host = "127.0.0.1"
	case "", "*":
		host = wildcard().String()
	}
	number, _ := strconv.ParseUint(service, 10, 32)
	ip, err := netip.ParseAddr(host)
	if err != nil || ip.Zone() != "" || number == 0 || number > 65535 {
		return addr.Address{}, fmt.Errorf("%q is not an address; "+
			"write it as 3000, 127.0.0.1:3000, [::1]:3000 or unix:/run/app.sock", text)
	}
	return addr.Address{TCP: netip.AddrPortFrom(ip, uint16(number))}, nil
}

func wildcard() netip.Addr {
	fd, err := fds.Socket(unix.AF_INET6)
	if err != nil {
		return netip.IPv4Unspecified()
	}
	fds.Close(fd)
	return netip.IPv6Unspecified()
}

// IsLocal reports whether a connection to an address stays on this machine.
func IsLocal(a addr.Address) bool {
	ip := a.TCP.Addr().Unmap()
	if a.Path != "" || ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	own, _ := net.InterfaceAddrs() // What cannot be listed counts as remote.
	return slices.ContainsFunc(own, func(network net.Addr) bool {
		return strings.HasPrefix(network.String(), ip.String()+"/")
	})
}
