package port

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func freeAddress(t *testing.T) addr.Address {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return addr.Address{TCP: netip.MustParseAddrPort(listener.Addr().String())}
}

// lease gives an owner a socket until the test ends.
func lease(t *testing.T, s *Set, owner string, address addr.Address) (Lease, int) {
	held, fd, err := s.Lease(owner, 0, address, nil)
	must(t, err)
	t.Cleanup(func() {
		fds.Close(fd)
		s.Release(owner, func(Lease) bool { return true })
		s.CloseUnused()
	})
	return held, fd
}

func TestRefusedSteeringIsReportedAndTriedAgain(t *testing.T) {
	s, address := NewSet(nowhere{}, "", func(string) {}), freeAddress(t)
	s.Steer(Plan{Serving: []string{"old"}, Reloading: true})
	old, _ := lease(t, s, "old", address)
	next, nextFD := lease(t, s, "next", address)
	s.Listening("old", old.Inode, nil)
	s.Listening("next", next.Inode, nil)

	// While the program is attached through a descriptor that is no socket, the kernel refuses it.
	swap := func(fd int) (before int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		first := s.groups[0].catchAll()
		before, first.fd = first.fd, fd
		return before
	}
	pipe, err := fds.Pipe()
	must(t, err)
	defer fds.Close(pipe[:]...)
	listener := swap(pipe[0])
	s.Steer(Plan{Serving: []string{"next"}})
	if err := s.SteeringFailure(); !errors.Is(err, unix.ENOTSOCK) {
		t.Errorf("the failure is %v", err)
	}
	if !s.Expecting("old", false) {
		t.Error("the old owner counts as drained, and still gets every connection")
	}

	swap(listener)
	until(t, "the steering is mended", func() bool { return s.SteeringFailure() == nil })
	conn, err := net.Dial("tcp", address.String())
	must(t, err)
	defer conn.Close()
	until(t, "the new owner has the connection", func() bool { return queueLength(nextFD) == 1 })
}

// flakyStore refuses every Put while it is broken.
type flakyStore struct {
	nowhere
	broken atomic.Bool
	puts   atomic.Int32
}

func (f *flakyStore) Put(string, []byte, ...int) error {
	if f.broken.Load() {
		return errors.New("the store is broken")
	}
	f.puts.Add(1)
	return nil
}

func TestARecordThatWasNotStoredIsStoredLater(t *testing.T) {
	store := new(flakyStore)
	s := NewSet(store, "", func(string) {})
	s.Steer(Plan{Serving: []string{"owner"}})
	held, _ := lease(t, s, "owner", freeAddress(t))
	store.broken.Store(true)
	s.Listening("owner", held.Inode, nil)
	before := store.puts.Load()
	store.broken.Store(false)
	until(t, "the record is stored", func() bool { return store.puts.Load() > before })
}

func TestTheRemovalOfASocketFileIsReported(t *testing.T) {
	address := addr.Address{Path: filepath.Join(t.TempDir(), "s")}
	s := NewSet(nowhere{}, "", func(string) {})
	lease(t, s, "owner", address)
	var reported atomic.Bool
	stop, err := watchUnlink(hiddenLink(address), func() { reported.Store(true) })
	must(t, err)
	defer stop()
	must(t, os.Remove(address.Path))
	until(t, "the removal is reported", reported.Load)
}

func TestAConnectionIsHeldUntilItIsAccepted(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", ":0"} {
		listener, err := net.Listen("tcp", address)
		must(t, err)
		defer listener.Close()
		_, port, _ := net.SplitHostPort(listener.Addr().String())
		client, err := net.Dial("tcp", "127.0.0.1:"+port)
		must(t, err)
		defer client.Close()
		backlog := OpenBacklog()
		defer backlog.Close()
		until(t, "the connection is in the queue", func() bool { return backlog.Holds(client) })
		if Accepted(client) {
			t.Error("it counts as accepted in the queue")
		}
		server, err := listener.Accept()
		must(t, err)
		defer server.Close()
		if backlog.Holds(client) || !Accepted(client) {
			t.Error("it does not count as accepted")
		}
	}
}
