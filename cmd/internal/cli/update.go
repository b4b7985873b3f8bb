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

func (c *cli) update() *cobra.Command {
	return forVerb(ipc.Update, &cobra.Command{
		Use:   "[BINARY]",
		Short: "Move the daemon to this binary, with no app restarted", Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c.client.OnVersion = nil
			ctx := cmd.Context()
			self, err := os.Executable()
			binary := self
			if len(args) > 0 {
				binary, err = filepath.Abs(args[0])
			}
			if err != nil {
				return err
			}
			if fault := systemd.Outdated(c.home); fault != nil {
				defer c.errs.Warning(fault.String())
			}
			before, err := c.client.Ping(ctx)
			if errors.Is(err, ipc.ErrNoDaemon) {
				if err := systemd.RenewCopy(c.home, self); err != nil {
					return err
				}
				return c.show(ipc.Info{Version: daemon.Version}, func() {
					c.out.Printf("no daemon is running, so the next is version %s\n", daemon.Version)
				})
			} else if err != nil {
				return err
			}
			result, err := c.client.Run(ctx, ipc.Update, ipc.Command{Binary: binary}, c.progress)
			if err != nil {
				return err
			} else if !result.OK {
				return result.Errors[0]
			}
			after := before
			for ; err == nil && after.DaemonPID == before.DaemonPID; time.Sleep(time.Millisecond) {
				after, err = c.client.Ping(ctx)
			}
			if err != nil {
				return err
			} else if after.FailedUpdate != "" {
				return fmt.Errorf("%s; version %s carries on, and gpm.log in %s has more",
					after.FailedUpdate, after.Version, c.home)
			} else if err := systemd.RenewCopy(c.home, binary); err != nil {
				return fmt.Errorf("the daemon is updated, but %w", err)
			}
			return c.show(after, func() {
				c.out.Printf("updated from version %s to %s; no app was restarted\n", before.Version, after.Version)
			})
		},
	})
}

// noteVersion warns once of a daemon from another binary.
func (c *cli) noteVersion(version string) {
	if version != daemon.Version {
		c.warnedOfVersion.Do(func() {
			c.errs.Warning(fmt.Sprintf("this is version %s, and the daemon is version %s; "+
				"`gpm update` moves it to this one, with no app restarted",
				daemon.Version, version))
		})
	}
}
