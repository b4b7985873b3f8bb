package cli

import (
	"context"

	"github.com/spf13/cobra"

	"gpm/daemon"
)

func (c *cli) metrics() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use: "metrics", Short: "Print Prometheus metrics, or serve them on TCP", Args: takes(0, 0),
		Example: "  gpm metrics\n  gpm metrics --listen 9209\n  gpm metrics --listen off",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("listen") {
				return c.serveMetrics(cmd.Context(), address)
			}
			metrics, err := c.client.Metrics(cmd.Context())
			if err != nil {
				return err
			}
			// The metrics stand without it.
			if listener, _ := c.client.MetricsListener(cmd.Context()); listener.Error != "" {
				c.errs.Warning(listener.Error)
			}
			return c.show(metrics, func() { c.out.Printf("%s", metrics) })
		},
	}
	cmd.Flags().StringVar(&address, "listen", "",
		"serve them on this `address` from now on: PORT for loopback, HOST:PORT, or off")
	return cmd
}

func (c *cli) serveMetrics(ctx context.Context, text string) (err error) {
	var address string
	if text != "off" {
		if address, err = daemon.MetricsAddress(text); err != nil {
			return err
		}
	}
	if err := c.ensureDaemon(); err != nil {
		return err
	}
	listener, err := c.client.ServeMetrics(ctx, address)
	if err != nil {
		return err
	}
	return c.show(listener, func() {
		if listener.Address == "" {
			c.out.Printf("metrics are served on the control socket alone\n")
		} else {
			c.out.Printf("metrics are served at http://%s/metrics\n", listener.Address)
		}
	})
}
