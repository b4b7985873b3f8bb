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

func (c *cli) doctor() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Try what gpm needs of this host, and give a remedy for what fails", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := c.examine(cmd.Context())
			err := c.show(findings, func() { c.out.Findings(findings) })
			if err == nil && slices.ContainsFunc(findings, func(f view.Finding) bool { return !f.OK }) {
				return errReported
			}
			return err
		},
	}
}

func (c *cli) examine(ctx context.Context) (findings []view.Finding) {
	check := func(name string, try func() (string, error)) {
		summary, err := try()
		finding := view.Finding{Check: name, OK: err == nil, Summary: summary}
		if err != nil {
			finding.Summary, finding.Remedy, _ = strings.Cut(err.Error(), "; ")
		}
		findings = append(findings, finding)
	}
	for _, probe := range supervisor.Probes() {
		check(probe.Name, probe.Try)
	}
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	info, unreached := c.client.Ping(ctx)
	self := os.Getpid() // It stands in for a daemon that this shell would start.
	check("descriptors", func() (string, error) { return c.descriptors(ctx) })
	check("home", func() (string, error) { return daemon.ProbeHome(c.home) })
	check("daemon", func() (string, error) { return c.daemonState(ctx, info, unreached) })
	check("logout", func() (string, error) { return logout(cmp.Or(info.KeeperPID, self)) })
	apps, _ := c.apps(ctx) // The daemon's check has told of a failure.
	check("limits", func() (string, error) { return supervisor.ProbeLimits(cmp.Or(info.DaemonPID, self), apps) })
	summary, remedy := systemd.Check(c.home, apps)
	return append(findings, view.Finding{Check: "boot", OK: remedy == "", Summary: summary, Remedy: remedy})
}

// descriptors judges the daemon that runs, or else one that this shell would start.
func (c *cli) descriptors(ctx context.Context) (string, error) {
	const fewest = 4000 // The kernel's own default is just above.
	var own syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &own); err != nil {
		return "", err
	}
	limit, open := float64(own.Cur), 0.0
	metrics, _ := c.client.Metrics(ctx) // The daemon's check tells of a failure.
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

func (c *cli) daemonState(ctx context.Context, info ipc.Info, err error) (string, error) {
	switch {
	case errors.Is(err, ipc.ErrNoDaemon):
		return "none is running", nil
	case errors.Is(err, context.DeadlineExceeded):
		return "", fmt.Errorf("it did not answer in %s; see gpm.log in %s", daemonTimeout, c.home)
	case err != nil:
		return "", err
	case info.Version != daemon.Version:
		return "", fmt.Errorf("version %s runs, and this command is %s; run `gpm update`", info.Version, daemon.Version)
	}
	summary := fmt.Sprintf("version %s runs as pid %d", info.Version, info.DaemonPID)
	listener, err := c.client.MetricsListener(ctx)
	if listener.Error != "" {
		err = errors.New(listener.Error)
	} else if listener.Address != "" {
		summary += ", with metrics on " + listener.Address
	}
	if web, _ := c.client.Web(ctx); web.Error != "" && err == nil { // The ping has told of any other failure.
		err = errors.New(web.Error)
	} else if web.Address != "" {
		summary += ", with the page on " + web.Address
	}
	return summary, err
}
