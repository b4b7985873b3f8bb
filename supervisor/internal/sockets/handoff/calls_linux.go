//go:build !amd64

package handoff

import "golang.org/x/sys/unix"

var epollCreators = []uint32{unix.SYS_EPOLL_CREATE1}
