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

const inspectorTimeout = 10 * time.Second

func inspectVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use:   "inspect TARGET",
		Short: "Open a Node instance's inspector, and print its address",
		Long: `Open a Node instance's inspector, and print its address.

Any user of this machine can then run code in the instance, until a reload closes it.`,
		Args: takes(1, 1), ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			instance, err := api.oneRunning(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			url, err := openInspector(cmd.Context(), api, instance)
			if err != nil {
				return err
			}
			return ui.show(object{"id": instance.ID, "url": url}, func() {
				ui.out.Line(url)
				ui.errs.Printf("open it from chrome://inspect; `gpm reload %d` closes it\n", instance.ID)
			})
		},
	}
}

func openInspector(ctx context.Context, api *connection, instance ipc.Instance) (string, error) {
	// SIGUSR1 opens Node's inspector, but would end any other program.
	if len(instance.ServerPIDs) == 0 || slices.ContainsFunc(instance.ServerPIDs, isNotNode) {
		return "", fmt.Errorf("%s is not a Node process, so it has no inspector", instance.Name)
	}
	query := ipc.LogQuery{
		Targets: []string{fmt.Sprint(instance.ID)}, Streams: []string{logs.Err}, Lines: 1,
		Grep: "^(" + inspectorOpen + "|" + inspectorFailed + ")", Since: instance.Started,
	}
	// Node prints the address only at the first signal, so look for an earlier line.
	earlier, _ := firstLine(ctx, api, query)
	if url, open := strings.CutPrefix(earlier, inspectorOpen); open && isListening(instance, earlier) {
		return url, nil
	}
	query.Since = time.Now()
	query.Follow = true
	signal := ipc.Command{Targets: query.Targets, Signal: ipc.Signal(syscall.SIGUSR1), Server: true}
	result, err := api.client.Run(ctx, ipc.SendSignal, signal, func(ipc.Progress) {})
	if err != nil {
		return "", err
	}
	if !result.OK {
		return "", result.Errors[0]
	}
	ctx, cancel := context.WithTimeout(ctx, inspectorTimeout)
	defer cancel()
	message, err := firstLine(ctx, api, query)
	url, open := strings.CutPrefix(message, inspectorOpen)
	switch {
	case open:
		return url, nil
	case message != "":
		return "", fmt.Errorf("%s; reload the instance that has that port, or give --inspect-port=0 in node_args",
			message)
	case err == nil || ctx.Err() != nil:
		return "", fmt.Errorf("%s has not said that its inspector is open; if it handles SIGUSR1 itself, "+
			"give --inspect in node_args", instance.Name)
	}
	return "", err
}

func firstLine(ctx context.Context, api *connection, query ipc.LogQuery) (text string, _ error) {
	err := api.client.Logs(ctx, query, func(line ipc.LogLine) error {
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
	// A process that cannot be identified counts as not Node.
	program, _ := (&process.Process{Pid: int32(pid)}).Exe()
	name := filepath.Base(strings.TrimSuffix(program, " (deleted)"))
	return strings.TrimRight(name, "0123456789.-") != "node" && name != "nodejs"
}

// isListening reports whether the instance still has the port of an address that it has printed.
func isListening(instance ipc.Instance, message string) bool {
	for _, pid := range instance.ServerPIDs {
		// If the sockets cannot be listed, the caller sends the signal.
		sockets, _ := (&process.Process{Pid: int32(pid)}).Connections()
		for _, socket := range sockets {
			if socket.Status == "LISTEN" && strings.Contains(message, fmt.Sprintf(":%d/", socket.Laddr.Port)) {
				return true
			}
		}
	}
	return false
}
