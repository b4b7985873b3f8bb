package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/systemd"
	"gpm/daemon"
	"gpm/ipc"
)

func updateVerb(ui *console, api *connection) *cobra.Command {
	return forVerb(ipc.Update, &cobra.Command{
		Use:   "[BINARY]",
		Short: "Move the daemon to this binary, with no app restarted", Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			api.client.OnVersion = nil
			ctx := cmd.Context()
			self, err := os.Executable()
			binary := self
			if len(args) > 0 {
				binary, err = filepath.Abs(args[0])
			}
			if err != nil {
				return err
			}
			if fault := systemd.Outdated(api.home); fault != nil {
				defer ui.errs.Warning(fault.String())
			}
			before, err := api.client.Ping(ctx)
			if errors.Is(err, ipc.ErrNoDaemon) {
				if err := systemd.RenewCopy(api.home, self); err != nil {
					return err
				}
				return ui.show(ipc.Info{Version: daemon.Version}, func() {
					ui.out.Printf("no daemon is running, so the next is version %s\n", daemon.Version)
				})
			}
			if err != nil {
				return err
			}
			result, err := api.client.Run(ctx, ipc.Update, ipc.Command{Binary: binary}, ui.progress)
			if err != nil {
				return err
			}
			if !result.OK {
				return result.Errors[0]
			}
			after := before
			for err == nil && after.DaemonPID == before.DaemonPID {
				time.Sleep(time.Millisecond)
				after, err = api.client.Ping(ctx)
			}
			if err != nil {
				return err
			}
			if after.FailedUpdate != "" && daemon.DiskIsFull(api.home) { // The log cannot say so.
				return fmt.Errorf("%s; version %s carries on; there is no space left in %s, so make room and try again",
					after.FailedUpdate, after.Version, api.home)
			}
			if after.FailedUpdate != "" {
				return fmt.Errorf("%s; version %s carries on, and gpm.log in %s has more",
					after.FailedUpdate, after.Version, api.home)
			}
			if err := systemd.RenewCopy(api.home, binary); err != nil {
				return fmt.Errorf("the daemon is updated, but %w", err)
			}
			return ui.show(after, func() {
				ui.out.Printf("updated from version %s to %s; no app was restarted\n", before.Version, after.Version)
			})
		},
	})
}
