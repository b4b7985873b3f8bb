package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/systemd"
	"gpm/ipc"
	"gpm/supervisor"
)

// systemd gives a service 90 s to say that it is ready.
const longestBoot = time.Minute

// savedHint explains a list that is empty only because no daemon runs.
func savedHint() string {
	const hint = "apps are saved here; `gpm resurrect` starts those that were running"
	if fault := systemd.Logout(os.Getpid()); fault != nil {
		return hint + "; " + fault.String()
	}
	return hint
}

func (c *cli) save() *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.Save, &cobra.Command{
		Short: "Take a snapshot, whose missing apps resurrect also restores", Args: takes(0, 0),
		Long: "Take a snapshot, whose missing apps resurrect also restores.\n\n" +
			"The list of apps is saved at each change without this.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.ensureDaemon(); err != nil {
				return err
			}
			return c.run(cmd.Context(), ipc.Save, command)
		},
	})
	cmd.Flags().BoolVarP(&command.Force, "force", "f", false, "save even an empty list")
	return cmd
}

func (c *cli) cleardump() *cobra.Command {
	return &cobra.Command{
		Use: "cleardump", Short: "Empty the snapshot, and after a kill, forget the saved apps too", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := c.client.Ping(cmd.Context())
			killed := errors.Is(err, ipc.ErrNoDaemon)
			if err != nil && !killed {
				return err
			} else if err := c.ensureDaemon(); err != nil {
				return err
			} else if err := supervisor.ClearSnapshot(c.home); err != nil {
				return err
			}
			c.progress(ipc.Progress{App: "gpm", Message: "the snapshot is empty"})
			apps, err := c.apps(cmd.Context())
			switch {
			case err != nil:
				return err
			case len(apps) > 0 && killed:
				return c.run(cmd.Context(), ipc.Delete, ipc.Command{Targets: []string{"all"}})
			case len(apps) > 0:
				c.errs.Warning("the apps in the list stay saved, and come back at boot; `gpm delete` forgets them")
			}
			return c.show(ipc.Result{OK: true, Instances: []ipc.Instance{}}, func() {})
		},
	}
}

func (c *cli) resurrect() *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.Resurrect, &cobra.Command{
		Short: "Start what was running before gpm was killed or the machine shut down", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, release := untilUnitStops(cmd.Context())
			defer release()
			if err := c.ensureDaemon(); err != nil {
				return err
			}
			ready := sync.OnceValue(func() error { return c.notifySystemd(cmd.Context()) })
			time.AfterFunc(longestBoot, func() { _ = ready() }) // The call below gets its result.
			err := c.run(ctx, ipc.Resurrect, command)
			if ctx.Err() != nil {
				return c.shutDown(cmd.Context(), true)
			}
			if err == nil && len(c.affected) == 0 {
				c.progress(ipc.Progress{App: "gpm", Message: "no app is saved in " + c.home + "; `gpm start` adds one"})
			}
			return cmp.Or(ready(), err)
		},
	})
	addNoWait(cmd, &command)
	return cmd
}

// untilUnitStops ends with the SIGTERM that a unit gets, in place of its ExecStop, if it is stopped while it starts.
func untilUnitStops(ctx context.Context) (context.Context, context.CancelFunc) {
	if systemd.Starting() {
		return signal.NotifyContext(ctx, syscall.SIGTERM)
	}
	return context.WithCancel(ctx)
}

// notifySystemd makes the keeper the service's main process,
// so that an app which fails to start does not fail the service.
func (c *cli) notifySystemd(ctx context.Context) error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	info, err := c.client.Ping(ctx)
	var conn net.Conn
	if err == nil {
		if err := systemd.Claim(info.KeeperPID); err != nil {
			return exitStatus{systemd.ExitOutside, err}
		}
		conn, err = net.Dial("unixgram", socket)
	}
	if err == nil {
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "MAINPID=%d\nREADY=1\n", info.KeeperPID)
	}
	if err != nil {
		c.errs.Warning("cannot notify systemd: " + err.Error())
	}
	return nil
}

// loadSaved starts a daemon for a verb that changes apps, if there are saved ones for it to change.
func (c *cli) loadSaved() error {
	if supervisor.HasSaved(c.home) {
		return c.ensureDaemon()
	}
	return nil
}
