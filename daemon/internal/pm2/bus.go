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

// bus is PM2's pub.sock, on which clients subscribe to events and log lines.
type bus struct {
	*server
	socket      syscall.RawConn
	accepting   sync.Mutex
	subscribers atomic.Int32
}

func newBus(s *server, listener *os.File) (b *bus, err error) {
	b = &bus{server: s}
	if b.socket, err = listener.SyscallConn(); err != nil {
		return nil, err
	}
	context.AfterFunc(s.apps.Ended, func() { listener.Close() })
	go func() {
		_ = b.socket.Read(func(uintptr) bool { // Read returns when the listener is closed.
			for !b.acceptAll() && s.apps.Ended.Err() == nil {
				time.Sleep(acceptPause)
			}
			return false
		})
	}()
	return b, nil
}

// acceptAll subscribes every client that has connected, and reports whether it emptied the queue.
// It also runs before each call, because a client assumes that it is subscribed as soon as its connect returns.
func (b *bus) acceptAll() (all bool) {
	b.accepting.Lock()
	defer b.accepting.Unlock()
	_ = b.socket.Control(func(listener uintptr) { // A closed listener has no clients.
		for b.subscribers.Load() < mostClients {
			fd, err := acceptOn(int(listener))
			all = errors.Is(err, syscall.EAGAIN)
			if err != nil {
				return
			}
			file := os.NewFile(uintptr(fd), "subscriber")
			conn, err := net.FileConn(file)
			file.Close()
			if err == nil {
				b.subscribe(&peer{Conn: conn})
			}
		}
	})
	return all
}

// acceptOn accepts a connection with close-on-exec set. It holds ForkLock for that, as macOS has no accept4.
func acceptOn(listener int) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, _, err := syscall.Accept(listener)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	return fd, err
}

// subscribe starts to send events and log lines to a client. When it returns, the client can miss nothing more.
// A client that falls behind slows no app and no other client.
func (b *bus) subscribe(client *peer) {
	ctx, cancel := context.WithCancel(b.apps.Ended)
	b.subscribers.Add(1)
	go func() {
		_, _ = io.Copy(io.Discard, client) // Copy returns when either side closes.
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
		<-following.Done()
		if ctx.Err() != nil {
			return
		}
	}
}
