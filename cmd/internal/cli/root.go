// Package cli is the command line, with a file for each verb.
package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/view"
	"gpm/daemon"
)

// Run carries out the command line, and returns the exit status.
func Run() int {
	c := &cli{out: view.NewScreen(os.Stdout), errs: view.NewScreen(os.Stderr), face: faceOf(os.Args[0])}
	if slices.Contains(ownArgs(os.Args[1:]), "--no-color") { // Before the parser, whose errors have colour too.
		c.out, c.errs = c.out.Colourless(), c.errs.Colourless()
	}
	var root *cobra.Command
	if c.face == asPM2Runtime {
		root = c.pm2Runtime()
	} else {
		root = c.rootFor(os.Args[1:])
		root.SetArgs(c.readAsPM2(root, os.Args[1:]))
	}
	err := root.Execute()
	if err == nil {
		return 0
	}
	c.fail(err)
	status, _ := errors.AsType[exitStatus](err)
	return max(status.code, 1)
}

// Root returns the tree of verbs, to be listed and not run.
func Root() *cobra.Command { return new(cli).root() }

// rootFor spares a verb that scripts poll the making of all the others, which takes a quarter of its time.
func (c *cli) rootFor(args []string) *cobra.Command {
	polled := map[string]func() *cobra.Command{"ls": c.ls, "jlist": c.jlist, "pid": c.pid, "describe": c.describe}
	if len(args) == 0 || polled[args[0]] == nil {
		return c.root()
	}
	root := c.bareRoot()
	root.AddCommand(polled[args[0]]())
	return root
}

func (c *cli) bareRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "gpm",
		Short: "Run any server on every core, and reload it without losing a request",
		Long: `gpm runs any server on every core, and reloads it without losing a request.

A TARGET is an app's name, script or namespace, an instance's id, a /pattern/
of names, an ecosystem file, or all.`,
		Example: "  gpm start server.js -i max --name web -- 3000\n  gpm ls\n  gpm reload web",
		Version: daemon.Version,

		SilenceErrors: true, SilenceUsage: true,
		Args:              unknownVerb,
		RunE:              func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return c.connect(cmd) },
	}
	c.addGlobalFlags(root)
	if c.face != asGPM { // PM2 takes them with any verb.
		c.listing.addFlags(root.PersistentFlags())
	}
	return root
}

func (c *cli) root() *cobra.Command {
	root := c.bareRoot()
	cobra.EnableCommandSorting = false
	group := func(title string, verbs ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, verb := range verbs {
			verb.GroupID = title
		}
		root.AddCommand(verbs...)
	}
	group("Run apps",
		c.start(), c.serve(), c.reload(), c.promote(), c.abort(), c.rollback(), c.restart(),
		c.pause(), c.resume(), c.stop(), c.delete(), c.scale(), c.reset(), c.runtime())
	group("See what runs", c.ls(), c.describe(), c.monit(), c.history(), c.events(), c.metrics(), c.web())
	group("When something is wrong", c.why(), c.profile(), c.hooks())
	group("Logs", c.logs(), c.flush(), c.reloadLogs())
	group("Talk to apps", c.config(), c.send(), c.call(), c.trigger(), c.mapJobs(), c.signal())
	group("Ecosystem files", c.initFile(), c.check(), c.importPM2(), c.export())
	group("Start at boot", c.startup(), c.unstartup(), c.save(), c.resurrect())
	group("For scripts", c.pid(), c.id(), c.env(), c.jlist(), c.prettylist())
	group("More of PM2's",
		c.attach(), c.inspect(), c.pull(), c.forward(), c.backward(), c.cleardump(), c.logrotate(),
		c.report(), c.slist(), c.create(), c.examples(), c.deepUpdate())
	const itself = "gpm itself"
	group(itself, c.doctor(), c.ping(), c.update(), c.kill(), c.version())
	root.SetHelpCommandGroupID(itself)
	root.SetCompletionCommandGroupID(itself)
	root.AddCommand(c.leftOut()...)
	checkHelpTopics(root)
	return root
}

func (c *cli) addGlobalFlags(root *cobra.Command) {
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(unknownFlag)
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON, and nothing else, on standard output")
	root.PersistentFlags().BoolVarP(&c.silent, "silent", "s", false, "print no progress")
	root.PersistentFlags().Bool("no-color", false, "print no colour, as under NO_COLOR")
}

// exitStatus is an error that ends gpm with a status other than 1.
type exitStatus struct {
	code int
	error
}

func unknownVerb(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var verbs []string
	for _, verb := range root.Commands() {
		if !verb.Hidden {
			verbs = append(append(verbs, verb.Name()), verb.Aliases...)
		}
	}
	if hint := view.DidYouMean(args[0], verbs); hint != "" {
		return fmt.Errorf("there is no verb %q%s", args[0], hint)
	}
	return fmt.Errorf("there is no verb %q; `gpm --help` lists them", args[0])
}

// takes checks the number of arguments, of which there is no limit if most is negative.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("usage: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		}
		return nil
	}
}
