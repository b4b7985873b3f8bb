package cli

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"

	"gpm/daemon"
	"gpm/ipc"
)

func webVerb(ui *console, api *connection) *cobra.Command {
	var change ipc.WebChange
	cmd := &cobra.Command{
		Use: "web", Short: "Serve a page with every app's charts, logs and crashes, and print its link",
		Long: `Serve a page with every app's charts, logs and crashes, and print its link.

The link has a token: whoever holds it can read the logs and stop the apps.
The daemon remembers each flag until it is given again, or until --listen off.`,
		Example: "  gpm web --listen 9300\n  gpm web\n  gpm web --new-token\n  gpm web --listen off",
		Args:    takes(0, 0),
	}
	flags := cmd.Flags()
	listen := flags.String("listen", "",
		"serve the page on this `address` from now on: PORT for loopback, HOST:PORT, or off")
	readOnly := flags.Bool("read-only", false, "leave out the buttons, and refuse changes; =false brings them back")
	hosts := flags.StringSlice("host", nil, "answer to this `name` too, such as that of a TLS proxy in front, or none")
	flags.BoolVar(&change.NewToken, "new-token", false, "replace the token, which ends every link and session")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if flags.Changed("read-only") {
			change.ReadOnly = readOnly
		}
		if flags.Changed("host") {
			change.Hosts = slices.DeleteFunc(*hosts, func(name string) bool { return name == "none" })
		}
		if flags.Changed("listen") {
			change.Address = new("")
			if *listen != "off" {
				*change.Address, err = daemon.MetricsAddress(*listen)
			}
		}
		if err != nil {
			return err
		}
		return serveWeb(cmd.Context(), ui, api, change)
	}
	return cmd
}

func serveWeb(ctx context.Context, ui *console, api *connection, change ipc.WebChange) (err error) {
	var web ipc.Web
	asks := change.Address == nil && change.ReadOnly == nil && change.Hosts == nil && !change.NewToken
	if asks {
		web, err = api.client.Web(ctx)
	} else if err = api.ensureDaemon(); err == nil {
		web, err = api.client.ServeWeb(ctx, change)
	}
	switch {
	case errors.Is(err, ipc.ErrNoDaemon):
		return errors.New("no daemon is running; `gpm web --listen 9300` starts one with the page")
	case err != nil:
		return err
	case web.Error != "":
		return errors.New(web.Error)
	case asks && web.Address == "" && !ui.json:
		return errors.New("the page is off; `gpm web --listen 9300` serves it")
	}
	if address, err := netip.ParseAddrPort(web.Address); err == nil && !address.Addr().IsLoopback() {
		ui.errs.Warning("the page has no TLS, so on " + web.Address + " its token and logs cross the network " +
			"in the clear; listen on loopback, and reach it by an SSH tunnel or a TLS proxy")
	}
	return ui.show(web, func() {
		if web.Address == "" {
			ui.out.Printf("the page is off\n")
			return
		}
		if web.ReadOnly && !ui.silent {
			ui.errs.Printf("the page is read-only\n")
		}
		ui.out.Printf("%s\n", web.URL)
	})
}
