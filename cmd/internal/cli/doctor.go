package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/systemd"
	"gpm/cmd/internal/view"
	"gpm/daemon"
	"gpm/ipc"
	"gpm/supervisor"
)

const daemonTimeout = 10 * time.Second

func doctorVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Try what gpm needs of this machine, and give a remedy for what fails", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := runChecks(cmd.Context(), api)
			err := ui.show(findings, func() { ui.out.Findings(findings) })
			if err == nil && slices.ContainsFunc(findings, func(f view.Finding) bool { return !f.OK }) {
				return errReported
			}
			return err
		},
	}
}

func runChecks(ctx context.Context, api *connection) (findings []view.Finding) {
	check := func(name string, try func() (string, error)) {
		summary, err := try()
		finding := view.Finding{Check: name, OK: err == nil, Summary: summary}
		if err != nil {
			finding.Summary, finding.Remedy, _ = strings.Cut(err.Error(), "; ")
		}
		findings = append(findings, finding)
	}
	for _, probe := range supervisor.MachineChecks() {
		check(probe.Name, probe.Try)
	}
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	info, unreached := api.client.Ping(ctx)
	self := os.Getpid() // Without a daemon, this process stands in for one that this shell would start.
	check("descriptors", func() (string, error) { return checkDescriptors(ctx, api) })
	check("home", func() (string, error) { return daemon.CheckHome(api.home) })
	check("daemon", func() (string, error) { return checkDaemon(ctx, api, info, unreached) })
	check("logout", func() (string, error) { return logout(cmp.Or(info.KeeperPID, self)) })
	apps, _ := api.apps(ctx) // The "daemon" check reports a daemon that does not answer.
	check("limits", func() (string, error) { return supervisor.CheckLimits(cmp.Or(info.DaemonPID, self), apps) })
	summary, remedy := systemd.Check(api.home, apps)
	return append(findings, view.Finding{Check: "boot", OK: remedy == "", Summary: summary, Remedy: remedy})
}

// checkDescriptors checks the limit on open files of the daemon, or else of a daemon that this shell would start.
func checkDescriptors(ctx context.Context, api *connection) (string, error) {
	const fewest = 4000 // The kernel's default hard limit is 4096.
	var own syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &own); err != nil {
		return "", err
	}
	limit := float64(own.Cur)
	open := 0.0
	metrics, _ := api.client.Metrics(ctx) // The "daemon" check reports a failure.
	for _, m := range metrics {
		switch m.Name {
		case "process_max_fds":
			limit = m.Samples[0].Value
		case "process_open_fds", "gpm_keeper_open_fds":
			open = max(open, m.Samples[0].Value)
		}
	}
	summary := fmt.Sprintf("a daemon started here may open %.0f", limit)
	if metrics != nil {
		summary = fmt.Sprintf("the daemon has %.0f of %.0f open", open, limit)
	}
	if limit < fewest || open > 0.8*limit {
		return "", errors.New(summary + "; raise the hard limit (`ulimit -Hn`, or LimitNOFILE in the unit), " +
			"then start the daemon anew")
	}
	return summary, nil
}

func logout(pid int) (string, error) {
	if fault := systemd.Logout(pid); fault != nil {
		return "", errors.New(fault.String())
	}
	return "the end of a login does not kill the daemon", nil
}

func checkDaemon(ctx context.Context, api *connection, info ipc.Info, err error) (string, error) {
	switch {
	case errors.Is(err, ipc.ErrNoDaemon):
		return "none is running", nil
	case errors.Is(err, context.DeadlineExceeded):
		return "", fmt.Errorf("it did not answer in %s; see gpm.log in %s", daemonTimeout, api.home)
	case err != nil:
		return "", err
	case info.Version != daemon.Version:
		return "", fmt.Errorf("version %s runs, and this command is %s; run `gpm update`", info.Version, daemon.Version)
	}
	summary := fmt.Sprintf("version %s runs as pid %d", info.Version, info.DaemonPID)
	listener, err := api.client.MetricsListener(ctx)
	if listener.Error != "" {
		err = errors.New(listener.Error)
	} else if listener.Address != "" {
		summary += ", with metrics on " + listener.Address
	}
	// The ping has reported any failure to reach the daemon.
	if web, _ := api.client.Web(ctx); web.Error != "" && err == nil {
		err = errors.New(web.Error)
	} else if web.Address != "" {
		summary += ", with the page on " + web.Address
	}
	return summary, err
}
