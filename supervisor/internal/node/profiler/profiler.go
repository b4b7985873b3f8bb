// Package profiler takes a CPU profile or a heap snapshot from the preload of a Node process.
//
// The two speak on a socket of their own, as profile.cjs describes. So a file has no limit, touches no
// path, and holds up no other message, and the profiler stops when either end dies.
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
	// Patience is how long a process may take to heed a first word.
	Patience = 5 * time.Second
	// LongestSnapshot is how long one may stand still before the first byte of its snapshot.
	LongestSnapshot = 15 * time.Minute

	longestOrder = 20 * time.Second
	pieceSize    = 256 << 10
)

// Session is for one profile or snapshot.
type Session struct {
	PID  int
	Heap ipc.Size // in use, when it was opened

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
	// If it has hung up, the first read says so.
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
	// It says nothing meanwhile, so the read ends early only if it does.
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
	_, _ = fmt.Fprintf(s.socket, `{"order":%q,"ms":%d}`+"\n", name, span.Milliseconds()) // The read has any failure.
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
		if err == nil && first && len(piece) == 1 {
			return fmt.Errorf("the inspector of pid %d has given nothing; update gpm, or use an earlier Node", s.PID)
		} else if err == nil {
			return write(bytes.TrimSuffix(piece, []byte{0}))
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return s.explain(ctx, err, patience)
		} else if err := write(piece); err != nil {
			return err
		}
	}
}

func (s *Session) read(ctx context.Context, end byte, patience time.Duration) ([]byte, error) {
	defer context.AfterFunc(ctx, s.Close)()
	_ = s.socket.SetReadDeadline(time.Now().Add(patience)) // If it has closed, the read says so.
	return s.input.ReadSlice(end)
}

func (s *Session) explain(ctx context.Context, err error, waited time.Duration) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("pid %d has not answered in %s, as its event loop is blocked; "+
			"reload it with `--log-blocked-loop 1s` to have the stack logged when that happens", s.PID, waited)
	}
	return fmt.Errorf("pid %d has ended before its profile was complete; `gpm logs` says why", s.PID)
}
