package cli

import (
	"context"

	"github.com/spf13/cobra"

	"gpm/daemon"
)

func metricsVerb(ui *console, api *connection) *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use: "metrics", Short: "Print Prometheus metrics, or serve them on TCP", Args: takes(0, 0),
		Example: "  gpm metrics\n  gpm metrics --listen 9209\n  gpm metrics --listen off",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("listen") {
				return serveMetrics(cmd.Context(), ui, api, address)
			}
			metrics, err := api.client.Metrics(cmd.Context())
			if err != nil {
				return err
			}
			// The metrics are printed even if the listener's state cannot be read.
			if listener, _ := api.client.MetricsListener(cmd.Context()); listener.Error != "" {
				ui.errs.Warning(listener.Error)
			}
			return ui.show(metrics, func() { ui.out.Printf("%s", metrics) })
		},
	}
	cmd.Flags().StringVar(&address, "listen", "",
		"serve the metrics on this `address` from now on: PORT for loopback, HOST:PORT, or off")
	return cmd
}

func serveMetrics(ctx context.Context, ui *console, api *connection, text string) (err error) {
	var address string
	if text != "off" {
		if address, err = daemon.MetricsAddress(text); err != nil {
			return err
		}
	}
	if err := api.ensureDaemon(); err != nil {
		return err
	}
	listener, err := api.client.ServeMetrics(ctx, address)
	if err != nil {
		return err
	}
	return ui.show(listener, func() {
		if listener.Address == "" {
			ui.out.Printf("metrics are served on the control socket alone\n")
		} else {
			ui.out.Printf("metrics are served at http://%s/metrics\n", listener.Address)
		}
	})
}
