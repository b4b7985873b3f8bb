package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/fds"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/keeper"
)

type errand struct {
	exits chan keeper.Exit
	root  atomic.Pointer[proc.Root]
}

// runErrand runs a command line of the user's, in the app's folder and environment, and
// returns its last lines. Nothing that it starts outlasts it. It is for any goroutine but the app's.
func (a *app) runErrand(ctx context.Context, r *revision.Revision, line string, extra ipc.Env, input []byte) ([]string, error) {
	pipe, err := fds.Pipe()
	if err != nil {
		return nil, err
	}
	output := os.NewFile(uintptr(pipe[0]), "output")
	defer output.Close()
	shell := r.ShellPath()

	// The keeper runs it, so that a daemon which dies meanwhile leaves nothing unknown behind.
	entry, running := keeper.Entry{Key: fmt.Sprintf("%s%s%016x", a.key, errandKeys, rand.Uint64())}, &errand{exits: make(chan keeper.Exit, 1)}
	a.errands.Store(entry.Key, running)
	defer a.errands.Delete(entry.Key)
	command := keeper.Command{Path: shell, Args: []string{shell, "-c", line}, Env: envList(r.Env.With(extra)), Dir: r.Cwd, User: r.Credential(), HasInput: true}
	reader, err := fds.Feed(input)
	if command.Files = []int{reader, pipe[1], pipe[1]}; err == nil {
		err = a.keeper.Spawn(&entry, command)
		fds.Close(reader)
	}
	if fds.Close(pipe[1]); err != nil {
		return nil, fmt.Errorf("cannot run %s: %w%s", shell, err, spawnRemedy(err, r))
	}
	running.root.Store(&entry.Root)
	var last tail
	read := make(chan struct{})
	go func() {
		defer close(read)
		_, _ = io.Copy(&last, output) // It ends with the writers, or at the deadline.
	}()

	select {
	case exit := <-running.exits:
		if exit.Status != 0 {
			err = errors.New("`" + line + "` " + exitOf(exit).String())
		}
	case <-ctx.Done():
		err = fmt.Errorf("`%s`: %w", line, context.Cause(ctx))
	}
	a.endErrand(entry.Key, entry.Root)
	_ = output.SetReadDeadline(time.Now().Add(100 * time.Millisecond)) // A pipe has deadlines.
	<-read
	return last.lines(), err
}

func (s *Supervisor) endErrand(key string, root proc.Root) {
	for deadline := time.Now().Add(unkillableAfter); root.PID != 0 && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		tree, err := s.scanner.Tree(root)
		if err == nil && len(tree) == 0 {
			break
		}
		for _, member := range tree {
			_ = syscall.Kill(member.PID, syscall.SIGKILL) // Whatever stays is in the next scan.
		}
	}
	_ = s.keeper.Delete(key) // It fails only if the keeper has gone.
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	const kept = 4096
	*t = append(*t, data...)
	*t = append((*t)[:0], (*t)[max(len(*t)-kept, 0):]...)
	return len(data), nil
}

func (t *tail) lines() []string {
	const most = 20
	lines := strings.FieldsFunc(string(*t), func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(len(lines)-most, 0):]
}
