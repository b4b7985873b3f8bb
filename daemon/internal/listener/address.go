package listener

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// ParseAddress reads [HOST:]PORT. A bare port means loopback, which it does not for an app.
func ParseAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	switch {
	case err != nil:
		host, port = "127.0.0.1", text
	case strings.EqualFold(host, "localhost"):
		host = "127.0.0.1"
	case host == "":
		host = "0.0.0.0"
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil || address.Port() == 0 {
		return "", fmt.Errorf(
			"%q is not an address; write 9209 for loopback, 10.0.0.5:9209 for one interface, or 0.0.0.0:9209 for all",
			text)
	}
	return address.String(), nil
}
