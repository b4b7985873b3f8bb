package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/cmd/internal/view"
	"gpm/daemon"
	"gpm/ipc"
)

// deployment gathers a start, restart or reload.
type deployment struct {
	*cli
	verb    ipc.Verb
	command ipc.Command
	folder  string // the caller's, with its links kept
	files   []*ecosystem.File
	fork    bool
	attach  bool
}

// deploying makes a verb that takes settings. Gather fills the command from the arguments before any --.
func (c *cli) deploying(verb ipc.Verb, cmd *cobra.Command, gather func(context.Context, *deployment, []string) error) *cobra.Command {
	d := &deployment{cli: c, verb: verb, command: ipc.Command{Changes: ipc.Settings{}}}
	addSettings(cmd, d.command.Changes)
	addNoWait(cmd, &d.command)
	cmd.Flags().BoolVarP(&d.command.UpdateEnv, "update-env", "a", false, "take this shell's variables, except over declared ones")
	cmd.Flags().BoolVarP(&d.fork, "execute-command", "x", false, "the same as --exec-mode fork")
	cmd.Flags().BoolVarP(&d.command.Force, "force", "f", false, "with start, add a copy of an app that exists")
	cmd.Flags().BoolVar(&d.attach, "attach", false, "follow the logs from the first line on")
	cmd.ValidArgsFunction = c.completeApps
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if d.folder, err = os.Getwd(); err != nil {
			return fmt.Errorf("cannot find this folder, which may have been deleted: %w", err)
		}
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, d.command.Changes["args"] = args[:dash], args[dash:]
		}
		if cwd, given := d.command.Changes["cwd"].(string); given {
			d.command.Changes["cwd"] = ecosystem.Absolute(cwd, d.folder)
		}
		if d.fork {
			d.command.Changes["exec_mode"] = string(ipc.Fork)
		}
		d.command.Force = d.command.Force && verb == ipc.Start
		if err := gather(cmd.Context(), d, args); err != nil {
			return err
		}
		if d.attach {
			return d.sendAndFollow(cmd.Context())
		}
		return d.send(cmd.Context())
	}
	return cmd
}

func (d *deployment) addFile(path string) error {
	file, err := ecosystem.Load(path)
	if err != nil {
		return err
	}
	for _, warning := range file.Warnings {
		d.errs.Warning(warning)
	}
	d.files, d.command.Apps = append(d.files, file), append(d.command.Apps, file.Apps...)
	return nil
}

// addTargets takes an ecosystem file as declarations, so that its changes apply.
func addTargets(ctx context.Context, d *deployment, args []string) error {
	for _, arg := range args {
		var err error
		var targets []string
		if ecosystem.Is(arg) && (isFile(arg) || !d.matches(ctx, arg)) {
			err = d.addFile(arg)
		} else if targets, err = d.targets(ctx, []string{arg}); err == nil {
			d.command.Targets = append(d.command.Targets, targets...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *deployment) send(ctx context.Context) error {
	if len(d.command.Apps) > 0 || d.command.UpdateEnv {
		d.command.Shell = ipc.Env{}
		for _, variable := range os.Environ() {
			if name, value, _ := strings.Cut(variable, "="); name != "" {
				d.command.Shell[name] = value
			}
		}
	}
	if len(d.command.Apps) > 0 {
		if err := daemon.Ensure(d.home); err != nil {
			return err
		}
	}
	err := d.run(ctx, d.verb, d.command)
	if refusal, refused := errors.AsType[*ipc.Error](err); refused {
		for _, file := range d.files {
			if place := file.Locate(refusal); place != "" {
				return fmt.Errorf("%s: app %q: %s", place, refusal.App, refusal.Message)
			}
		}
	}
	return err
}

// sendAndFollow waits for nothing, as the log tells of each step.
func (d *deployment) sendAndFollow(ctx context.Context) error {
	query := ipc.LogQuery{Since: time.Now(), Lines: ipc.AllLogLines, Follow: true}
	d.command.NoWait, d.silent = true, true
	if err := d.send(ctx); err != nil {
		return err
	}
	for _, instance := range d.concerned {
		query.Targets = slices.Compact(append(query.Targets, instance.Name))
	}
	return d.printLogs(ctx, query, &view.LogPrinter{Screen: d.out})
}
