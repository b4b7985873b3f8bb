package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pm2view "gpm/cmd/internal/pm2/view"
	"gpm/cmd/internal/view"
	"gpm/daemon"
	"gpm/ipc"
	"gpm/logs"
)

// pm2Idle is about how long pm2-runtime stays with nothing online.
const pm2Idle = 8 * time.Second

// hostedFlags link pm2-runtime to PM2's hosted service.
var hostedFlags = []string{"secret", "public", "machine-name"}

// pm2RuntimeCommand is the verb runtime as a program of its own.
func pm2RuntimeCommand(ui *console, api *connection) *cobra.Command {
	cmd, f := foregroundVerb(ui, api)
	cmd.Use = "pm2-runtime [start] SCRIPT|FILE [-- ARGS]"
	cmd.Version = daemon.Version
	cmd.SilenceErrors = true
	cmd.SilenceUsage = true
	cmd.CompletionOptions.DisableDefaultCmd = true
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return api.connect(cmd) }
	ui.addGlobalFlags(cmd)
	flags := cmd.Flags()
	flags.BoolP("version", "V", false, "print gpm's version")
	formatted := flags.Bool("formatted", false, "put the instance and the app before each line")
	delay := flags.Float64("delay", 0, "wait so many `seconds` before the start")
	web := flags.String("web", "", "serve the list of processes as JSON on this `port`")
	flags.Lookup("web").NoOptDefVal = "9615"
	for _, name := range hostedFlags {
		flags.String(name, "", "")
		flags.Lookup(name).Hidden = true
		flags.Lookup(name).NoOptDefVal = "true"
	}
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.SetArgs(normalizeRuntimeArgs(ui, cmd, os.Args[1:]))

	f.longestIdle = pm2Idle
	f.newPrinter = func() func(ipc.LogLine) error {
		stream := &pm2view.Stream{
			Out: f.printer, Err: view.LogPrinter{Screen: ui.errs},
			JSON: ui.json, Formatted: *formatted, Stamps: f.deployment.timestampFormats(),
		}
		return stream.Line
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(os.Args) == 1 {
			return errors.New("name a script or an ecosystem file; `" + filepath.Base(os.Args[0]) + " --help` has more")
		}
		if slices.ContainsFunc(hostedFlags, flags.Changed) {
			ui.errs.Warning("gpm has no hosted service, so --secret, --public and --machine-name are ignored")
		}
		if *web != "" {
			server, err := serveList(api, *web)
			if err != nil {
				return err
			}
			defer server.Close()
		}
		f.delay = time.Duration(*delay * float64(time.Second))
		return f.runWith(cmd, args, addFirstStart)
	}
	return cmd
}

// addFirstStart takes one script or file, as pm2-runtime does.
func addFirstStart(ctx context.Context, d *deployment, args []string) error {
	args = withoutStart(args)
	if len(args) > 1 {
		d.ui.errs.Warning(fmt.Sprintf("only %q is run, and %q is ignored; the app's own arguments go after --",
			args[0], strings.Join(args[1:], " ")))
		args = args[:1]
	}
	return addStarts(ctx, d, args)
}

// normalizeRuntimeArgs joins each optional value to its flag with "=", and warns of each unknown flag.
func normalizeRuntimeArgs(ui *console, cmd *cobra.Command, args []string) (read []string) {
	cmd.InitDefaultHelpFlag()
	own := ownArgs(args)
	for i := 0; i < len(own); i++ {
		arg := own[i]
		name, _, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		flag := cmd.Flags().Lookup(name)
		if !strings.HasPrefix(arg, "--") && name != "" {
			flag = cmd.Flags().ShorthandLookup(name[:1])
			joined = len(name) > 1
		}
		hasNext := !joined && i+1 < len(own)
		switch {
		case !strings.HasPrefix(arg, "-") || name == "":
		case flag == nil:
			ui.errs.Warning("there is no flag " + strings.SplitN(arg, "=", 2)[0] +
				", so it is ignored; the app's own arguments go after --")
		case hasNext && flag.NoOptDefVal == "":
			read = append(read, arg)
			i++
			arg = own[i]
		case hasNext && flag.Value.Type() == "string" && !strings.HasPrefix(own[i+1], "-"):
			i++
			arg += "=" + own[i]
		}
		read = append(read, arg)
	}
	return append(read, args[len(own):]...)
}

// timestampFormats returns, by app name, the format of the time that goes before each log line.
func (d *deployment) timestampFormats() map[string]logs.DateFormat {
	timestampFormats := map[string]logs.DateFormat{}
	for _, app := range d.command.Apps {
		spec := app.Spec
		for _, key := range []string{"time", "log_date_format"} {
			if value, given := d.command.Changes[key]; given {
				_ = spec.Apply(ipc.Settings{key: value}) // The flag has checked the value.
			}
		}
		timestampFormats[spec.Name] = logs.DateFormat(spec.LogDateFormat)
		if spec.Time {
			timestampFormats[spec.Name] = "YYYY-MM-DDTHH:mm:ss"
		}
	}
	return timestampFormats
}
