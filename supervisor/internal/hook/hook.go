// Package hook runs the command lines that an app's user has given: builds, health checks and on_event.
// It also posts to webhooks.
package hook

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/revision/resolve"
	"gpm/supervisor/internal/sockets/fds"
)

// Spawner has the keeper start a hook's process.
type Spawner interface {
	SpawnHook(*revision.Revision, keeper.Command) (*child.Process, error)
}

// Hook is a command line, which runs in the folder and the environment of a revision.
type Hook struct {
	Revision *revision.Revision
	Line     string
	Env      ipc.Env // takes precedence over the revision's variables
	Input    []byte
}

// Run runs the command, and returns its last lines. No process that the command starts outlasts the command.
// The keeper is its parent, so that a daemon which dies meanwhile leaves nothing unknown behind.
func (h Hook) Run(ctx context.Context, spawner Spawner) ([]string, error) {
	pipe, err := fds.Pipe()
	if err != nil {
		return nil, err
	}
	output := os.NewFile(uintptr(pipe[0]), "output")
	defer output.Close()
	process, err := h.spawn(spawner, pipe[1])
	fds.Close(pipe[1])
	if err != nil {
		return nil, err
	}
	var last tail
	read := make(chan struct{})
	go func() {
		defer close(read)
		_, _ = io.Copy(&last, output) // The copy ends with the writers, or at the deadline.
	}()

	select {
	case <-process.Exited:
		if process.Exit.Code != 0 {
			err = fmt.Errorf("`%s` %s", h.Line, &process.Exit)
		}
	case <-ctx.Done():
		err = fmt.Errorf("`%s`: %w", h.Line, context.Cause(ctx))
	}
	process.Kill()
	_ = output.SetReadDeadline(time.Now().Add(100 * time.Millisecond)) // A pipe has deadlines.
	<-read
	return last.lines(), err
}

func (h Hook) spawn(spawner Spawner, output int) (*child.Process, error) {
	input, err := fds.Feed(h.Input)
	if err != nil {
		return nil, err
	}
	defer fds.Close(input)
	shell := resolve.ShellPath(h.Revision)
	return spawner.SpawnHook(h.Revision, keeper.Command{
		Path:     shell,
		Args:     []string{shell, "-c", h.Line},
		Env:      child.EnvList(h.Revision.Env.With(h.Env)),
		HasInput: true,
		Files:    []int{input, output, output},
	})
}
