package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/systemd"
	"gpm/daemon"
	"gpm/ipc"
)

// ensureDaemon starts one unless one runs, and warns if that will not outlive this login.
func (c *cli) ensureDaemon() error {
	if systemd.InLogin(os.Getpid()) {
		if conn, err := ipc.Dial(c.home); err == nil {
			return conn.Close()
		} else if fault := systemd.Logout(os.Getpid()); fault != nil {
			c.errs.Warning(fault.String())
		}
	}
	return daemon.Ensure(c.home)
}

func (c *cli) ping() *cobra.Command {
	return &cobra.Command{
		Use: "ping", Short: "Check that the daemon answers", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, err := c.client.Ping(cmd.Context())
			if err != nil {
				return err
			}
			return c.show(info, func() {
				c.out.Printf("pong from version %s: daemon pid %d, keeper pid %d\n",
					info.Version, info.DaemonPID, info.KeeperPID)
			})
		},
	}
}

func (c *cli) kill() *cobra.Command {
	return forVerb(ipc.Kill, &cobra.Command{
		Short: "Stop every app, and the daemon", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return c.shutDown(cmd.Context(), systemd.Stopping()) },
	})
}

// shutDown returns when the keeper has exited. On behalf of a unit, it spares one that is not the unit's.
func (c *cli) shutDown(ctx context.Context, forUnit bool) error {
	info, err := c.client.Ping(ctx)
	if errors.Is(err, ipc.ErrNoDaemon) || err == nil && forUnit && systemd.Claim(info.KeeperPID) != nil {
		nothing := ipc.Result{OK: true, Instances: []ipc.Instance{}}
		return c.show(nothing, func() { c.out.Printf("no daemon is running\n") })
	}
	if err == nil {
		err = c.run(ctx, ipc.Kill, ipc.Command{})
	}
	if err == nil {
		err = daemon.AwaitExit(c.home, info.KeeperPID)
	}
	if err == nil && !c.json && !c.silent {
		c.out.Printf("the daemon has exited\n")
	}
	return err
}

func (c *cli) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print gpm's version", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return c.show(object{"version": daemon.Version}, func() { c.out.Printf("%s\n", daemon.Version) })
		},
	}
}
