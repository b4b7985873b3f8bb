package pm2

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// bus is the socket on which clients subscribe.
type bus struct {
	*server
	socket      syscall.RawConn
	admitting   sync.Mutex
	subscribers atomic.Int32
}

func newBus(s *server, listener *os.File) (b *bus, err error) {
	b = &bus{server: s}
	if b.socket, err = listener.SyscallConn(); err != nil {
		return nil, err
	}
	context.AfterFunc(s.apps.Ended, func() { listener.Close() })
	go func() {
		_ = b.socket.Read(func(uintptr) bool { // It ends when the listener is closed.
			for !b.admit() && s.apps.Ended.Err() == nil {
				time.Sleep(acceptPause)
			}
			return false
		})
	}()
	return b, nil
}

// admit subscribes all who have connected, and reports whether it could.
// It also comes before each call, as a client takes itself for subscribed once it is in the kernel's queue.
func (b *bus) admit() (all bool) {
	b.admitting.Lock()
	defer b.admitting.Unlock()
	_ = b.socket.Control(func(listener uintptr) { // A closed one has nobody.
		for b.subscribers.Load() < mostClients {
			fd, err := acceptOn(int(listener))
			if all = errors.Is(err, syscall.EAGAIN); err != nil {
				return
			}
			file := os.NewFile(uintptr(fd), "subscriber")
			conn, err := net.FileConn(file)
			if file.Close(); err == nil {
				b.subscribe(&peer{Conn: conn})
			}
		}
	})
	return all
}

// acceptOn keeps the connection from the daemon's children. macOS has no accept4.
func acceptOn(listener int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, _, err := syscall.Accept(listener)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	return fd, err
}

// subscribe returns once the client misses nothing. One that falls behind slows nobody.
func (b *bus) subscribe(client *peer) {
	ctx, cancel := context.WithCancel(b.apps.Ended)
	b.subscribers.Add(1)
	go func() {
		_, _ = io.Copy(io.Discard, client) // It ends when either side closes.
		cancel()
		client.Close()
		b.subscribers.Add(-1)
	}()
	f := &feed{server: b.server, client: client}
	for _, follow := range []func(context.Context, func()){f.followEvents, f.followLogs} {
		following, begun := context.WithCancel(ctx)
		go func() {
			defer client.Close()
			follow(ctx, begun)
		}()
		if <-following.Done(); ctx.Err() != nil {
			return
		}
	}
}
