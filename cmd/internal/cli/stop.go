package cli

import (
	"github.com/spf13/cobra"

	"gpm/ipc"
)

func (c *cli) stop() *cobra.Command {
	return c.onTargets(ipc.Stop, &cobra.Command{
		Use:   "TARGET...",
		Short: "Drain and stop instances, and keep them listed",
	})
}

func (c *cli) delete() *cobra.Command {
	return c.onTargets(ipc.Delete, &cobra.Command{
		Use:   "TARGET...",
		Short: "Stop apps and forget them; their logs stay",
	})
}

func (c *cli) reset() *cobra.Command {
	return c.onTargets(ipc.Reset, &cobra.Command{
		Use:   "TARGET...",
		Short: "Set the restart counters to zero",
	})
}
