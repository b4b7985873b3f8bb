package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v3/process"
	"github.com/spf13/cobra"

	"gpm/ipc"
	"gpm/logs"
)

// What Node writes when its inspector opens, and when it cannot.
const inspectorOpen, inspectorFailed = "Debugger listening on ", "Starting inspector on "

const inspectorPatience = 10 * time.Second

func (c *cli) inspect() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect TARGET",
		Short: "Open a Node instance's inspector, and print its address",
		Long: `Open a Node instance's inspector, and print its address.

Any user of this machine can then run code in the instance, until a reload closes it.`,
		Args: takes(1, 1), ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			instance, err := c.oneRunning(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			url, err := c.openInspector(cmd.Context(), instance)
			if err != nil {
				return err
			}
			return c.show(object{"id": instance.ID, "url": url}, func() {
				c.out.Line(url)
				c.errs.Printf("open it from chrome://inspect; `gpm reload %d` closes it\n", instance.ID)
			})
		},
	}
}

func (c *cli) openInspector(ctx context.Context, instance ipc.Instance) (string, error) {
	// The signal would end any other program.
	if len(instance.ServerPIDs) == 0 || slices.ContainsFunc(instance.ServerPIDs, isNotNode) {
		return "", fmt.Errorf("%s is not a Node process, so it has no inspector", instance.Name)
	}
	query := ipc.LogQuery{
		Targets: []string{fmt.Sprint(instance.ID)}, Streams: []string{logs.Err}, Lines: 1,
		Grep: "^(" + inspectorOpen + "|" + inspectorFailed + ")", Since: instance.Started,
	}
	// Node answers only the first signal.
	if said, _ := c.firstLine(ctx, query); strings.HasPrefix(said, inspectorOpen) && isListening(instance, said) {
		return strings.TrimPrefix(said, inspectorOpen), nil
	}
	query.Since, query.Follow = time.Now(), true
	signal := ipc.Command{Targets: query.Targets, Signal: ipc.Signal(syscall.SIGUSR1), Server: true}
	if result, err := c.client.Run(ctx, ipc.SendSignal, signal, func(ipc.Progress) {}); err != nil {
		return "", err
	} else if !result.OK {
		return "", result.Errors[0]
	}
	ctx, cancel := context.WithTimeout(ctx, inspectorPatience)
	defer cancel()
	said, err := c.firstLine(ctx, query)
	switch url, open := strings.CutPrefix(said, inspectorOpen); {
	case open:
		return url, nil
	case said != "":
		return "", fmt.Errorf("%s; reload the instance that has that port, or give --inspect-port=0 in node_args", said)
	case err == nil || ctx.Err() != nil:
		return "", fmt.Errorf("%s has not said that its inspector is open; if it handles SIGUSR1 itself, "+
			"give --inspect in node_args", instance.Name)
	}
	return "", err
}

func (c *cli) firstLine(ctx context.Context, query ipc.LogQuery) (text string, _ error) {
	err := c.client.Logs(ctx, query, func(line ipc.LogLine) error {
		if line.Stream != logs.Err {
			return nil
		}
		text = line.Text
		return io.EOF
	})
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return text, err
}

func isNotNode(pid int) bool {
	program, _ := (&process.Process{Pid: int32(pid)}).Exe() // What cannot be told is not signalled.
	name := filepath.Base(strings.TrimSuffix(program, " (deleted)"))
	return strings.TrimRight(name, "0123456789.-") != "node" && name != "nodejs"
}

// isListening reports whether the instance still has the port of an address that it has printed.
func isListening(instance ipc.Instance, said string) bool {
	for _, pid := range instance.ServerPIDs {
		sockets, _ := (&process.Process{Pid: int32(pid)}).Connections() // Without them, the signal decides.
		for _, socket := range sockets {
			if socket.Status == "LISTEN" && strings.Contains(said, fmt.Sprintf(":%d/", socket.Laddr.Port)) {
				return true
			}
		}
	}
	return false
}
