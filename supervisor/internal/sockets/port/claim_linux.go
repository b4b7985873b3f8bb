package port

import (
	"fmt"
	"io"
	"net"
)

// claim takes an abstract socket name, which, like a port, belongs to the network namespace and ends with its holder.
func claim(number uint16) (io.Closer, error) {
	return net.ListenPacket("unixgram", fmt.Sprint("@gpm-port-", number))
}
