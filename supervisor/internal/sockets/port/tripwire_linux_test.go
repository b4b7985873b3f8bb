package port

import (
	"net"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWireIsTrippedByAConnectionThatHasBeenAccepted(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	raw, err := listener.SyscallConn()
	must(t, err)
	set := func() (wire *tripwire) {
		must(t, raw.Control(func(fd uintptr) { wire, err = setTripwire(int(fd)) }))
		must(t, err)
		return wire
	}
	for range 3000 { // That is more than can be set at once.
		set().Remove()
		wire := set()
		if wire.Tripped() {
			t.Fatal("it is tripped with no connection")
		}
		client, err := net.Dial("tcp", listener.Addr().String())
		must(t, err)
		server, err := listener.AcceptTCP()
		must(t, err)
		must(t, server.SetLinger(0))
		server.Close()
		client.Close()
		if !wire.Tripped() {
			t.Fatal("it has missed the connection")
		}
	}
}
