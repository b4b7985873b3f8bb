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
	"gpm/daemon"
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

func saveVerb(api *connection, runner *verbRunner) *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.Save, &cobra.Command{
		Short: "Take a snapshot, whose missing apps resurrect also restores", Args: takes(0, 0),
		Long: "Take a snapshot, whose missing apps resurrect also restores.\n\n" +
			"The list of apps is saved at each change without this.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := api.ensureDaemon(); err != nil {
				return err
			}
			return runner.run(cmd.Context(), ipc.Save, command)
		},
	})
	cmd.Flags().BoolVarP(&command.Force, "force", "f", false, "save even an empty list")
	return cmd
}

func cleardumpVerb(ui *console, api *connection, runner *verbRunner) *cobra.Command {
	return &cobra.Command{
		Use: "cleardump", Short: "Empty the snapshot, and after a kill, forget the saved apps too", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := api.client.Ping(cmd.Context())
			killed := errors.Is(err, ipc.ErrNoDaemon)
			if err != nil && !killed {
				return err
			}
			if err := api.ensureDaemon(); err != nil {
				return err
			}
			if err := supervisor.ClearSnapshot(api.home); err != nil {
				return err
			}
			ui.progress(ipc.Progress{App: "gpm", Message: "the snapshot is empty"})
			apps, err := api.apps(cmd.Context())
			switch {
			case err != nil:
				return err
			case len(apps) > 0 && killed:
				return runner.run(cmd.Context(), ipc.Delete, ipc.Command{Targets: []string{"all"}})
			case len(apps) > 0:
				ui.errs.Warning("the apps in the list stay saved, and come back at boot; `gpm delete` forgets them")
			}
			return ui.show(ipc.Result{OK: true, Instances: []ipc.Instance{}}, func() {})
		},
	}
}

func resurrectVerb(ui *console, api *connection, runner *verbRunner) *cobra.Command {
	var command ipc.Command
	cmd := forVerb(ipc.Resurrect, &cobra.Command{
		Short: "Start what was running before gpm was killed or the machine shut down", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, release := untilUnitStops(cmd.Context())
			defer release()
			if err := api.ensureDaemon(); err != nil {
				return err
			}
			ready := sync.OnceValue(func() error { return notifySystemd(cmd.Context(), ui, api) })
			// The second call of ready, below, returns this result.
			time.AfterFunc(longestBoot, func() { _ = ready() })
			err := runner.run(ctx, ipc.Resurrect, command)
			if ctx.Err() != nil {
				return runner.shutDown(cmd.Context(), true)
			}
			if err == nil && len(runner.affected) == 0 {
				message := "no app is saved in " + api.home + "; `gpm start` adds one"
				ui.progress(ipc.Progress{App: "gpm", Message: message})
			}
			return cmp.Or(ready(), err)
		},
	})
	addNoWait(cmd, &command)
	return cmd
}

// untilUnitStops returns a context that ends if the systemd unit is stopped while it is still starting.
// In that case systemd sends SIGTERM, and does not run ExecStop.
func untilUnitStops(ctx context.Context) (context.Context, context.CancelFunc) {
	if systemd.Starting() {
		return signal.NotifyContext(ctx, syscall.SIGTERM)
	}
	return context.WithCancel(ctx)
}

// mainProcess returns a process that outlasts a killed keeper, if this command starts gpm's own unit.
func mainProcess(ui *console, home string, keeperPID int) int {
	if !systemd.Starting() {
		return keeperPID
	}
	pid, err := daemon.StartAnchor(home)
	if err != nil {
		ui.errs.Warning(err.Error() + "; a killed keeper will restart the unit")
		return keeperPID
	}
	return pid
}

// notifySystemd gives the service another main process,
// so that an app which fails to start does not fail the service.
func notifySystemd(ctx context.Context, ui *console, api *connection) error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	info, err := api.client.Ping(ctx)
	var conn net.Conn
	if err == nil {
		if err := systemd.Claim(info.KeeperPID); err != nil {
			return exitStatus{systemd.ExitOutside, err}
		}
		conn, err = net.Dial("unixgram", socket)
	}
	if err == nil {
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "MAINPID=%d\nREADY=1\n", mainProcess(ui, api.home, info.KeeperPID))
	}
	if err != nil {
		ui.errs.Warning("cannot notify systemd: " + err.Error())
	}
	return nil
}
