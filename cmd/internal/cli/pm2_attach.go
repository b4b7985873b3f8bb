package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/view"
	"gpm/ipc"
	"gpm/logs"
)

// replyWait is how long attach waits for output after it has sent the last line.
const replyWait = 500 * time.Millisecond

func attachVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use:   "attach TARGET [SEPARATOR]",
		Short: "Join this terminal to an instance's standard input and output",
		Long: `Join this terminal to an instance's standard input and output.

Each line goes to the instance with SEPARATOR, a newline by default, at its end.
Ctrl-C or the end of the input leaves the instance running.`,
		Args: takes(1, 2), ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			instance, err := api.oneRunning(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			ctx, leave := context.WithCancelCause(cmd.Context())
			defer leave(nil)
			query := ipc.LogQuery{
				Targets: []string{fmt.Sprint(instance.ID)}, Streams: []string{logs.Out, logs.Err},
				Since: time.Now(), Lines: ipc.AllLogLines, Follow: true,
			}
			go func() { leave(forwardInput(ctx, api, instance.ID, append(args, "\n")[1])) }()
			err = api.client.Logs(ctx, query, ui.logPrinter(&view.LogPrinter{Screen: ui.out, Raw: true}))
			cause := context.Cause(ctx)
			if errors.Is(cause, context.Canceled) {
				return nil
			}
			if cause != nil {
				return cause
			}
			return err
		},
	}
}

// forwardInput sends each line of standard input to an instance.
// It looks up the pid again for each line, so the input follows a restart.
func forwardInput(ctx context.Context, api *connection, id int, separator string) error {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, ipc.MaxMessage)
	for lines.Scan() {
		instance, err := api.oneRunning(ctx, fmt.Sprint(id))
		if err != nil {
			return err
		}
		if err := writeInput(instance.PID, lines.Text()+separator); err != nil {
			return fmt.Errorf("cannot write to %s: %w", instance.Name, err)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read a line of up to %s: %w", ipc.Size(ipc.MaxMessage), err)
	}
	time.Sleep(replyWait)
	return nil
}

// writeInput writes to a process's standard input, provided that the input is a pipe.
func writeInput(pid int, text string) error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux opens another process's input; `gpm send` delivers a message")
	}
	path := fmt.Sprintf("/proc/%d/fd/0", pid)
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe == 0 {
		return errors.New("its input has ended; restart it with --stdin open")
	}
	input, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return fmt.Errorf("%w; `gpm send` delivers a message", err)
	}
	defer input.Close()
	_, err = io.WriteString(input, text)
	return err
}
