package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/systemd"
	"gpm/cmd/internal/view"
	"gpm/daemon"
	"gpm/ipc"
	"gpm/supervisor"
)

// cli is what every verb needs.
type cli struct {
	home      string
	client    *ipc.Client
	out, errs view.Screen
	face      face
	listing   listing

	json, silent    bool
	indent          string         // of JSON
	affected        []ipc.Instance // as the last verb left them
	warnedOfVersion sync.Once
}

// ownLog is the log of the keeper and the daemon, in the home.
const ownLog = "gpm.log"

// errReported ends a verb that has printed its own failure.
var errReported = errors.New("reported")

// skipsRecovery lists the commands that have nothing to do with what runs, and so do not replace a dead keeper.
var skipsRecovery = []string{
	"gpm", "help", "version", "completion", cobra.ShellCompRequestCmd,
	"init", "import", "export", "doctor", "startup", "unstartup", "runtime", "pm2-runtime",
	"create", "examples", "slist",
}

// connect comes before every verb.
func (c *cli) connect(cmd *cobra.Command) error {
	if cmd.Name() != "logs" { // A log may hold any bytes, and so may what is looked for in it.
		if err := checkArguments(os.Args[1:]); err != nil {
			return err
		}
	}
	if err := c.findHome(); err != nil {
		return err
	}
	c.client.OnVersion = c.noteVersion
	for cmd.HasParent() && cmd.Parent().HasParent() {
		cmd = cmd.Parent()
	}
	if slices.Contains(skipsRecovery, cmd.Name()) || systemd.Stopping() || !daemon.Abandoned(c.home) {
		return nil
	}
	c.errs.Warning("gpm's keeper was killed, so its apps are now stopped and started again")
	return daemon.Recover(c.home)
}

func (c *cli) findHome() (err error) {
	if c.face != asGPM {
		if err := followPM2Home(); err != nil {
			return err
		}
	}
	c.home, err = ipc.Home()
	c.client = ipc.NewClient(c.home)
	return err
}

// show prints a report as JSON if that was asked for, and otherwise as text does.
func (c *cli) show(report any, text func()) error {
	if !c.json {
		text()
		return nil
	}
	encoder := json.NewEncoder(c.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", c.indent)
	return encoder.Encode(report)
}

func infoOf(verb ipc.Verb) ipc.VerbInfo {
	verbs := ipc.Verbs()
	return verbs[slices.IndexFunc(verbs, func(info ipc.VerbInfo) bool { return info.Verb == verb })]
}

// forVerb gives a command the names of a verb. Its Use holds only the arguments.
func forVerb(verb ipc.Verb, cmd *cobra.Command) *cobra.Command {
	cmd.Use = strings.TrimSpace(string(verb) + " " + cmd.Use)
	cmd.Aliases = infoOf(verb).Aliases
	return cmd
}

// run carries out a verb and reports on it. Without a daemon, there is no app for it to change.
func (c *cli) run(ctx context.Context, verb ipc.Verb, command ipc.Command) error {
	info := infoOf(verb)
	if info.ChangesApps {
		if err := c.loadSaved(); err != nil {
			return err
		}
	}
	result, err := c.client.Run(ctx, verb, command, c.progress)
	if errors.Is(err, ipc.ErrNoDaemon) && len(command.Apps) == 0 {
		result, err = &ipc.Result{OK: true, Instances: []ipc.Instance{}}, noneRuns(command.Targets)
	}
	if err != nil {
		return err
	}
	c.affected = result.Instances
	err = c.show(result, func() {
		if result.OK && !c.silent && !info.Quiet {
			c.listAfter(ctx, verb, result.Instances)
		}
	})
	for _, failure := range result.Errors {
		c.errs.Failure(failure)
		err = errReported
	}
	return err
}

func (c *cli) progress(line ipc.Progress) {
	switch {
	case line.Warning || c.json && !c.silent:
		c.errs.Progress(line)
	case !c.silent:
		c.out.Progress(line)
	}
}

// noneRuns is the daemon's answer to these targets, if it had no app.
func noneRuns(targets []string) error {
	for _, target := range targets {
		if target != "all" {
			return &ipc.Error{Message: fmt.Sprintf("no app matches %q", target), Unknown: target}
		}
	}
	return nil
}

// noApp words the lack of a daemon as the lack of the app that was asked for.
func noApp(err error, targets ...string) error {
	if errors.Is(err, ipc.ErrNoDaemon) {
		return cmp.Or(noneRuns(targets), err)
	}
	return err
}

// apps starts no daemon.
func (c *cli) apps(ctx context.Context, targets ...string) ([]ipc.App, error) {
	return c.query(ctx, ipc.AppQuery{Targets: targets})
}

func (c *cli) query(ctx context.Context, query ipc.AppQuery) ([]ipc.App, error) {
	apps, err := c.client.Apps(ctx, query)
	if errors.Is(err, ipc.ErrNoDaemon) {
		return []ipc.App{}, noneRuns(query.Targets)
	}
	return apps, err
}

func (c *cli) instances(ctx context.Context, args []string) ([]ipc.Instance, error) {
	targets, err := c.targets(ctx, args)
	if err != nil {
		return nil, err
	}
	instances, err := c.client.Instances(ctx, targets...)
	if errors.Is(err, ipc.ErrNoDaemon) {
		return []ipc.Instance{}, noneRuns(targets)
	}
	return instances, err
}

func (c *cli) fail(err error) {
	if errors.Is(err, errReported) {
		return
	}
	failure, known := errors.AsType[*ipc.Error](err)
	if !known || failure.Error() != err.Error() {
		failure = &ipc.Error{Message: err.Error()}
	} else if failure.Unknown != "" {
		failure.Message += c.choices(failure.Unknown, failure.Known)
	}
	c.errs.Failure(failure)
	result := ipc.Result{Errors: []*ipc.Error{failure}, Instances: []ipc.Instance{}}
	_ = c.show(result, func() {}) // It has failed already.
}

func (c *cli) choices(unknown string, known []string) string {
	const mostListed = 10
	switch hint := view.DidYouMean(unknown, known); {
	case hint != "":
		return hint
	case len(known) == 0 && supervisor.HasSaved(c.home):
		return "; " + savedHint()
	case len(known) == 0:
		return "; there are none, until `gpm start` adds one"
	case len(known) > mostListed:
		return "; `gpm ls` lists them"
	}
	return "; the apps are " + strings.Join(known, ", ")
}
