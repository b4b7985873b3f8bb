package port

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/addr"
)

func netlinkMessage(kind uint16, data []byte) []byte {
	header := make([]byte, unix.NLMSG_HDRLEN)
	binary.NativeEndian.PutUint32(header, uint32(len(header)+len(data)))
	binary.NativeEndian.PutUint16(header[4:], kind)
	return slices.Concat(header, data, make([]byte, -len(data)&3))
}

// The input is both a whole reply, and the attributes of a socket that is known.
func FuzzNetlinkReply(f *testing.F) {
	f.Add([]byte{5, 0, 11, 0, 1, 0, 0, 0})
	f.Add([]byte{0xff, 0xff, 0, 0, 0})
	f.Add(netlinkMessage(unix.SOCK_DIAG_BY_FAMILY, []byte{unix.AF_INET}))
	f.Add(netlinkMessage(unix.NLMSG_ERROR, nil))
	f.Add(netlinkMessage(unix.NLMSG_DONE, []byte{0})[:17])
	f.Fuzz(func(t *testing.T, data []byte) {
		var sockets []tcpSocket
		note := func(s tcpSocket) { sockets = append(sockets, s) }
		_, _ = parseReply(data, note)
		if len(sockets)*socketSize > len(data) {
			t.Errorf("%d bytes hold %d sockets", len(data), len(sockets))
		}
		known := make([]byte, socketSize)
		copy(known, []byte{unix.AF_INET, 0, 0, 0, 0, 80, 0, 0, 127, 0, 0, 1})
		binary.NativeEndian.PutUint32(known[68:], 7)
		sockets = nil
		end := netlinkMessage(unix.NLMSG_DONE, make([]byte, 4))
		done, err := parseReply(append(netlinkMessage(unix.SOCK_DIAG_BY_FAMILY, append(known, data...)), end...), note)
		local := addr.Address{TCP: netip.MustParseAddrPort("127.0.0.1:80")}
		if !done || err != nil || len(sockets) != 1 || sockets[0].inode != 7 || sockets[0].local != local {
			t.Errorf("got %+v, %v, %v", sockets, done, err)
		}
	})
}
