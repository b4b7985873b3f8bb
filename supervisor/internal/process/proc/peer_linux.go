package proc

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"
)

// OtherEnd returns the target of the file at the other end of a pipe or of a connected Unix socket.
// Both ends of a pipe have the same target. It returns nothing for any other file.
func (f File) OtherEnd() string {
	if f.IsPipe() {
		return f.Target
	}
	if inode := f.Socket(); inode != 0 {
		if peer := unixPeer(uint32(inode)); peer != 0 {
			return fmt.Sprintf("socket:[%d]", peer)
		}
	}
	return ""
}

// unixPeer asks sock_diag(7). It returns 0 if there is no answer.
func unixPeer(inode uint32) uint32 {
	const requestSize, replySize, showPeer, peerAttribute = 24, 16, 4, 2
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	order := binary.NativeEndian
	request := make([]byte, unix.NLMSG_HDRLEN+requestSize)
	order.PutUint32(request, uint32(len(request)))
	order.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	order.PutUint16(request[6:], unix.NLM_F_REQUEST)
	body := request[unix.NLMSG_HDRLEN:] // struct unix_diag_req
	body[0] = unix.AF_UNIX
	order.PutUint32(body[8:], inode)
	order.PutUint32(body[12:], showPeer)
	order.PutUint64(body[16:], ^uint64(0)) // No cookie.
	if _, err := unix.Write(fd, request); err != nil {
		return 0
	}
	reply := make([]byte, 256)
	n, _, err := unix.Recvfrom(fd, reply, unix.MSG_DONTWAIT) // The kernel has answered within the write.
	attribute := reply[unix.NLMSG_HDRLEN+replySize:]
	if err != nil || n < unix.NLMSG_HDRLEN+replySize+8 ||
		order.Uint16(reply[4:]) != unix.SOCK_DIAG_BY_FAMILY || order.Uint16(attribute[2:]) != peerAttribute {
		return 0
	}
	return order.Uint32(attribute[4:])
}
