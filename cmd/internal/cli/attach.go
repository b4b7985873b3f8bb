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

// lastWords is how long attach waits for an answer to the last line.
const lastWords = 500 * time.Millisecond

func (c *cli) attach() *cobra.Command {
	return &cobra.Command{
		Use:   "attach TARGET [SEPARATOR]",
		Short: "Join this terminal to an instance's standard input and output",
		Long: `Join this terminal to an instance's standard input and output.

Each line goes to the instance with SEPARATOR, a newline by default, at its end.
Ctrl-C or the end of the input leaves the instance running.`,
		Args: takes(1, 2), ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			instance, err := c.oneRunning(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			ctx, leave := context.WithCancelCause(cmd.Context())
			defer leave(nil)
			query := ipc.LogQuery{
				Targets: []string{fmt.Sprint(instance.ID)}, Streams: []string{logs.Out, logs.Err},
				Since: time.Now(), Lines: ipc.AllLogLines, Follow: true,
			}
			go func() { leave(c.typeInto(ctx, instance.ID, append(args, "\n")[1])) }()
			err = c.client.Logs(ctx, query, c.logPrinter(&view.LogPrinter{Screen: c.out, Raw: true}))
			if cause := context.Cause(ctx); errors.Is(cause, context.Canceled) {
				return nil
			} else if cause != nil {
				return cause
			}
			return err
		},
	}
}

// oneRunning refuses a target that has several instances, or no process.
func (c *cli) oneRunning(ctx context.Context, target string) (ipc.Instance, error) {
	instances, err := c.instances(ctx, []string{target})
	switch instances = oneForEachID(instances); {
	case err != nil:
		return ipc.Instance{}, err
	case len(instances) != 1:
		return ipc.Instance{}, fmt.Errorf("%q has %d instances; give the id of one, from `gpm ls`",
			target, len(instances))
	case instances[0].PID == 0:
		return ipc.Instance{}, fmt.Errorf("%q does not run; `gpm start` starts it", target)
	}
	return instances[0], nil
}

// typeInto finds the process anew for each line, so that it follows a restart.
func (c *cli) typeInto(ctx context.Context, id int, separator string) error {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, ipc.MaxMessage)
	for lines.Scan() {
		instance, err := c.oneRunning(ctx, fmt.Sprint(id))
		if err != nil {
			return err
		} else if err := writeInput(instance.PID, lines.Text()+separator); err != nil {
			return fmt.Errorf("cannot write to %s: %w", instance.Name, err)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("cannot read a line of up to %s: %w", ipc.Size(ipc.MaxMessage), err)
	}
	time.Sleep(lastWords)
	return nil
}

// writeInput opens the pipe that an instance has as its input. It writes to nothing but a pipe.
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
