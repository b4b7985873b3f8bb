package channel

import (
	"net"

	"gpm/supervisor/internal/sockets/fds"
)

// A descriptor comes with the first byte of its line,
// so descriptors wait for two lines at most: a line that is half read, and the next.
const mostWaitingFiles = 2

// input reads a socket, and keeps the descriptors that come with the bytes.
type input struct {
	socket *net.UnixConn
	files  []int
	inLine bool // the last read has ended inside a line
}

func (in *input) Read(data []byte) (int, error) {
	if !in.inLine { // Every line so far has been handled, and has taken what it wanted.
		fds.Close(in.files...)
		in.files = nil
	}
	n, files, err := fds.Receive(in.socket, data)
	in.inLine = n > 0 && data[n-1] != '\n'
	in.files = append(in.files, files...)
	for len(in.files) > mostWaitingFiles {
		fds.Close(in.take())
	}
	return max(n, 0), err
}

// take returns the oldest descriptor, or -1.
func (in *input) take() int {
	if len(in.files) == 0 {
		return -1
	}
	fd := in.files[0]
	in.files = in.files[1:]
	return fd
}
