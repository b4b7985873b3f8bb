package main

import (
	"errors"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/view"
	"gpm/daemon"
	"gpm/ipc"
	"gpm/logs"
)

func (c *cli) logs() *cobra.Command {
	var query ipc.LogQuery
	var noStream, onlyOut, onlyErr bool
	printer := &view.LogPrinter{Screen: c.out}
	cmd := &cobra.Command{
		Use: "logs [TARGET]...", Aliases: []string{"log"}, Short: "Show the last lines of output, merged by time, and follow", ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if query.Targets, err = c.targets(cmd.Context(), args); err != nil {
				return err
			}
			if onlyOut || printer.Raw && !onlyErr {
				query.Streams = append(query.Streams, logs.Out)
			}
			if onlyErr || printer.Raw && !onlyOut {
				query.Streams = append(query.Streams, logs.Err)
			}
			query.Follow = !noStream
			each := printer.Line
			if c.json {
				each = func(line ipc.LogLine) error { return c.show(line, nil) }
			}
			if err = c.client.Logs(cmd.Context(), query, each); errors.Is(err, ipc.ErrNoDaemon) {
				return daemon.ReadLogs(cmd.Context(), c.home, query, each)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&query.Lines, "lines", "n", ipc.DefaultLogLines, "how many lines of history to show")
	flags.BoolVar(&noStream, "nostream", false, "do not follow")
	flags.BoolVar(&printer.Raw, "raw", false, "print only what the apps wrote")
	flags.BoolVar(&onlyOut, "out", false, "show standard output")
	flags.BoolVar(&onlyErr, "err", false, "show standard error")
	return cmd
}
