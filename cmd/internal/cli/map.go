package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/cmd/internal/view"
	"gpm/ipc"
)

func (c *cli) mapJobs() *cobra.Command {
	var query ipc.MapQuery
	cmd := &cobra.Command{
		Use:               "map APP",
		Short:             "Give each JSON line of standard input to a free instance, and print the results in order",
		Example:           "  gpm map worker < jobs.jsonl > results.jsonl",
		Args:              takes(1, 1),
		ValidArgsFunction: c.completeApps,
		RunE: func(cmd *cobra.Command, args []string) error {
			query.Target, c.json = args[0], true
			tally := view.Tally{Screen: c.errs}
			err := c.client.Map(cmd.Context(), query, ecosystem.Text(os.Stdin), func(result ipc.JobResult) error {
				if c.out.IsTerminal() {
					tally.Clear()
				}
				err := c.show(result, nil)
				if tally.Count(result); !c.silent {
					tally.Show()
				}
				return err
			})
			tally.Clear()
			if c.json = false; err == nil && tally.Failed > 0 { // Standard output has results and nothing else.
				return fmt.Errorf("%d of %d jobs failed; their results say why", tally.Failed, tally.Done)
			}
			return noApp(err, query.Target)
		},
	}
	cmd.Flags().IntVar(&query.Concurrency, "concurrency", 1, "how many jobs each instance has at a time")
	cmd.Flags().IntVar(&query.Retries, "retries", 2, "how often a job whose worker dies is given to another")
	cmd.Flags().TextVar(&query.Timeout, "timeout", ipc.Duration(0),
		"fail a job that takes longer than this `duration`; 0 is no limit")
	return cmd
}
