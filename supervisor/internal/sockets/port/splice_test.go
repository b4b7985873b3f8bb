package port

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
)

func connected(t *testing.T) (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	if near, err = net.DialTCP("tcp", nil, address); err == nil {
		far, err = listener.AcceptTCP()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestASplicePassesOnHowEachSideEnds(t *testing.T) {
	client, accepted := connected(t)
	dialled, server := connected(t)
	go Splice(accepted, dialled)

	_, _ = client.Write([]byte("question"))
	_ = client.CloseWrite()
	if asked, err := io.ReadAll(server); string(asked) != "question" || err != nil {
		t.Errorf("the server read %q, %v", asked, err)
	}
	_, _ = server.Write([]byte("half"))
	if _, err := io.ReadFull(client, make([]byte, len("half"))); err != nil {
		t.Errorf("after its half-close, the client read %v", err)
	}
	_, _ = server.SetLinger(0), server.Close()
	if _, err := io.ReadAll(client); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("after the server's reset, the client read %v", err)
	}
}
