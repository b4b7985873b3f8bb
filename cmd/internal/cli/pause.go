package cli

import (
	"github.com/spf13/cobra"

	"gpm/ipc"
)

func (c *cli) pause() *cobra.Command {
	return c.onTargets(ipc.Pause, &cobra.Command{
		Use:   "TARGET...",
		Short: "Let requests in flight finish, and have the proxy hold new ones",
	})
}

func (c *cli) resume() *cobra.Command {
	return c.onTargets(ipc.Resume, &cobra.Command{Use: "TARGET...", Short: "Let the requests of a paused app through"})
}
