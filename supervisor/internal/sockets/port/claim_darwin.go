package port

import (
	"fmt"
	"io"
	"net"
)

// claim takes the UDP port of the same number, as macOS has no abstract socket names.
func claim(number uint16) (io.Closer, error) {
	return net.ListenPacket("udp4", fmt.Sprint("127.0.0.1:", number))
}
