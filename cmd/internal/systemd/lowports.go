package systemd

import (
	"fmt"
	"os"
	"strings"
)

// lowPorts is ambient, as a capability on node's file would have it ignore the preload.
const lowPorts = "CAP_NET_BIND_SERVICE"

// GrantsLowPorts reports whether the installed file does.
func (u Unit) GrantsLowPorts() bool {
	data, _ := os.ReadFile(u.Path()) // Without a file, it does not.
	return setting(data, "AmbientCapabilities") == lowPorts
}

func lacksLowPorts(pid int) bool {
	const bit = 1 << 10
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // The scan then fails.
	_, rest, _ := strings.Cut(string(status), "\nCapEff:")
	var held uint64
	_, err := fmt.Sscanf(rest, "%x", &held)
	return err == nil && held&bit == 0
}
