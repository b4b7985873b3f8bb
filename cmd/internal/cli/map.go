package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/view"
	"gpm/ipc"
	"gpm/ipc/textfile"
)

func mapVerb(ui *console, api *connection) *cobra.Command {
	var query ipc.MapQuery
	cmd := &cobra.Command{
		Use:               "map APP",
		Short:             "Give each JSON line of standard input to a free instance, and print the results in order",
		Example:           "  gpm map worker < jobs.jsonl > results.jsonl",
		Args:              takes(1, 1),
		ValidArgsFunction: api.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			query.Target = args[0]
			ui.json = true
			tally := view.Tally{Screen: ui.errs}
			err := api.client.Map(cmd.Context(), query, textfile.Decode(os.Stdin), func(result ipc.JobResult) error {
				if ui.out.IsTerminal() {
					tally.Clear()
				}
				err := ui.show(result, nil)
				tally.Count(result)
				if !ui.silent {
					tally.Show()
				}
				return err
			})
			tally.Clear()
			// Standard output holds only results, so an error is printed as text.
			ui.json = false
			if err == nil && tally.Failed > 0 {
				return fmt.Errorf("%d of %d jobs failed; their results say why", tally.Failed, tally.Done)
			}
			return asUnknownTarget(err, query.Target)
		},
	}
	cmd.Flags().IntVar(&query.Concurrency, "concurrency", 1, "how many jobs each instance has at a time")
	cmd.Flags().IntVar(&query.Retries, "retries", 2, "how often a job whose worker dies is given to another")
	cmd.Flags().TextVar(&query.Timeout, "timeout", ipc.Duration(0),
		"fail a job that takes longer than this `duration`; 0 is no limit")
	return cmd
}
