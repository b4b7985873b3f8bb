package systemd

import (
	"fmt"
	"os"
	"strings"
)

// lowPorts is granted as an ambient capability. With a capability on its file, node would ignore the preload.
const lowPorts = "CAP_NET_BIND_SERVICE"

// GrantsLowPorts reports whether the installed unit lets gpm bind ports below 1024.
func (u Unit) GrantsLowPorts() bool {
	data, _ := os.ReadFile(u.Path()) // A missing file grants nothing.
	return setting(data, "AmbientCapabilities") == lowPorts
}

func lacksLowPorts(pid int) bool {
	const bit = 1 << 10
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // If the read fails, so does Sscanf.
	_, rest, _ := strings.Cut(string(status), "\nCapEff:")
	var held uint64
	_, err := fmt.Sscanf(rest, "%x", &held)
	return err == nil && held&bit == 0
}
