package cli

import (
	"github.com/spf13/cobra"

	"gpm/cmd/internal/systemd"
	"gpm/daemon"
	"gpm/ipc"
)

func pingVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use: "ping", Short: "Check that the daemon answers", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, err := api.client.Ping(cmd.Context())
			if err != nil {
				return err
			}
			return ui.show(info, func() {
				ui.out.Printf("pong from version %s: daemon pid %d, keeper pid %d\n",
					info.Version, info.DaemonPID, info.KeeperPID)
			})
		},
	}
}

func killVerb(runner *verbRunner) *cobra.Command {
	return forVerb(ipc.Kill, &cobra.Command{
		Short: "Stop every app, and the daemon", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return runner.shutDown(cmd.Context(), systemd.Stopping()) },
	})
}

func versionVerb(ui *console) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print gpm's version", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return ui.show(object{"version": daemon.Version}, func() { ui.out.Printf("%s\n", daemon.Version) })
		},
	}
}
