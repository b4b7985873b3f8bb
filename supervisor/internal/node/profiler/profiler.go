// Package profiler takes a CPU profile or a heap snapshot from the preload of a Node process.
//
// gpm and the preload speak on a socket of their own, as profile.cjs describes. So a profile has no limit on its size,
// needs no file on the app's side, and holds up no other message. The profiler stops when either end dies.
package profiler

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/sockets/fds"
)

const (
	// Patience is how long a process may take to answer the first order.
	Patience = 5 * time.Second
	// LongestSnapshot is how long a process may stand still before the first byte of its snapshot.
	LongestSnapshot = 15 * time.Minute

	longestOrder = 20 * time.Second
	pieceSize    = 256 << 10
)

// Session is for one profile or snapshot.
type Session struct {
	PID  int
	Heap ipc.Size // the size of the heap in use when the session was opened

	socket net.Conn
	input  *bufio.Reader
}

// Open returns once the process has answered.
func Open(ctx context.Context, preload *channel.Conn, pid int) (*Session, error) {
	ends, err := fds.Pair()
	if err != nil {
		return nil, err
	}
	s := &Session{PID: pid}
	// If the process has hung up, the first read says so.
	_ = preload.Send(channel.Message{Type: channel.Profile, Socket: 1}, ends[1])
	if s.socket, err = fds.Conn(ends[0]); err != nil {
		return nil, err
	}
	s.input = bufio.NewReaderSize(s.socket, pieceSize)
	if err := s.order(ctx, "open", 0, Patience); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close stops the profiler. A snapshot that has begun runs to its end.
func (s *Session) Close() { s.socket.Close() }

// CPU samples the process for a span, and passes on the pieces of a .cpuprofile.
func (s *Session) CPU(ctx context.Context, span time.Duration, write func([]byte) error) error {
	if err := s.order(ctx, "start", 0, longestOrder); err != nil {
		return err
	}
	// The process sends nothing while it is sampled, so the read ends early only if the process ends.
	if _, err := s.read(ctx, '\n', span); !errors.Is(err, os.ErrDeadlineExceeded) {
		return s.explain(ctx, err, span)
	}
	if err := s.order(ctx, "stop", 0, longestOrder); err != nil {
		return err
	}
	return s.receive(ctx, longestOrder, write)
}

// Shed returns when the process has no HTTP/1 client left that it can let go of, or at the limit.
func (s *Session) Shed(ctx context.Context, limit time.Duration) error {
	return s.order(ctx, "shed", limit, limit+longestOrder)
}

// Snapshot passes on the pieces of a .heapsnapshot. The process stands still meanwhile.
func (s *Session) Snapshot(ctx context.Context, write func([]byte) error) error {
	if err := s.order(ctx, "snapshot", 0, longestOrder); err != nil {
		return err
	}
	return s.receive(ctx, LongestSnapshot, write)
}

func (s *Session) order(ctx context.Context, name string, span, patience time.Duration) error {
	_, _ = fmt.Fprintf(s.socket, `{"order":%q,"ms":%d}`+"\n", name, span.Milliseconds()) // The read reports any failure.
	line, err := s.read(ctx, '\n', patience)
	if err != nil {
		return s.explain(ctx, err, patience)
	}
	var answer struct {
		Error string
		Heap  uint64
	}
	if json.Unmarshal(line, &answer) != nil || answer.Error != "" {
		return fmt.Errorf("the inspector of pid %d has failed: %.300s", s.PID, answer.Error)
	}
	s.Heap = max(s.Heap, ipc.Size(answer.Heap))
	return nil
}

func (s *Session) receive(ctx context.Context, patience time.Duration, write func([]byte) error) error {
	for first := true; ; first = false {
		piece, err := s.read(ctx, 0, patience)
		switch {
		case err == nil && first && len(piece) == 1:
			return fmt.Errorf("the inspector of pid %d has given nothing; update gpm, or use an earlier Node", s.PID)
		case err == nil:
			return write(bytes.TrimSuffix(piece, []byte{0}))
		case !errors.Is(err, bufio.ErrBufferFull):
			return s.explain(ctx, err, patience)
		}
		if err := write(piece); err != nil {
			return err
		}
	}
}

func (s *Session) read(ctx context.Context, end byte, patience time.Duration) ([]byte, error) {
	stop := context.AfterFunc(ctx, s.Close)
	defer stop()
	_ = s.socket.SetReadDeadline(time.Now().Add(patience)) // If the socket has closed, the read says so.
	return s.input.ReadSlice(end)
}

func (s *Session) explain(ctx context.Context, err error, waited time.Duration) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("pid %d has not answered in %s, as its event loop is blocked; "+
			"reload it with `--log-blocked-loop 1s` to have the stack logged when that happens", s.PID, waited)
	}
	return fmt.Errorf("pid %d has ended before its profile was complete; `gpm logs` says why", s.PID)
}
