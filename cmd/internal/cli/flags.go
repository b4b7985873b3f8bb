package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gpm/cmd/internal/suggest"
	"gpm/ipc"
)

// settingFlags are the flags of the keys. Only those that are given reach the settings.
type settingFlags struct {
	flags    *pflag.FlagSet
	settings ipc.Settings
	given    []givenFlag
}

type givenFlag struct {
	key   ipc.Key
	bare  bool // without a value
	after int  // how many arguments came before it
}

// setting is the flag of one key.
type setting struct {
	all     *settingFlags
	key     ipc.Key
	negated bool
}

func (s setting) String() string { return s.key.Default }
func (s setting) Type() string   { return s.key.Kind }

func (s setting) Set(text string) error {
	if s.key.Name == "log_file" && strings.HasPrefix(text, "-") { // PM2 takes this flag without a value too.
		return errors.New("give a path, or true for a file in gpm's home")
	}
	s.all.given = append(s.all.given, givenFlag{s.key, text == "true", s.all.flags.NArg()})
	if truth, err := strconv.ParseBool(text); err == nil && s.negated {
		text = strconv.FormatBool(!truth)
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil && s.key.Name == "watch_delay" { // as in PM2
		text += "s"
	}
	switch earlier, repeated := s.all.settings[s.key.Name].(string); {
	case repeated && s.key.Kind == "list":
		text = earlier + "," + text
	case repeated && s.key.Name == "ignore_watch":
		text = earlier + " " + text
	}
	s.all.settings[s.key.Name] = text
	return errors.Unwrap(new(ipc.Spec).Apply(ipc.Settings{s.key.Name: text}))
}

// takeValues gives --watch and --watch-poll the arguments that follow them, if a script or target came first,
// and returns the rest.
func (f *settingFlags) takeValues(args []string) []string {
	end := len(args)
	var paths []string
	for _, flag := range slices.Backward(f.given) {
		switch values := args[flag.after:end]; {
		case !flag.bare || flag.after == 0 || len(values) == 0:
		case flag.key.Name == "watch":
			paths = slices.Concat(values, paths)
			args = slices.Delete(args, flag.after, end)
		case flag.key.Name == "watch_poll":
			f.settings["watch_poll"] = values[0]
			args = slices.Delete(args, flag.after, flag.after+1)
		}
		end = flag.after
	}
	if len(paths) == 1 { // It may be false, or have commas.
		f.settings["watch"] = paths[0]
	} else if paths != nil {
		f.settings["watch"] = paths
	}
	return args
}

func kebab(key string) string { return strings.ReplaceAll(key, "_", "-") }

// addSettings gives a verb a flag for each key, under each of its names.
func addSettings(cmd *cobra.Command, settings ipc.Settings) *settingFlags {
	flags := cmd.Flags()
	all := &settingFlags{flags: flags, settings: settings}
	flags.SortFlags = false
	cmd.SetUsageFunc(sectionedUsage)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if key, known := ipc.FindKey(name); known && key.HasFlag {
			name = kebab(key.Name)
		}
		return pflag.NormalizedName(name)
	})
	for _, key := range ipc.Keys() {
		if !key.HasFlag {
			continue
		}
		switch flag := flags.VarPF(setting{all, key, false}, kebab(key.Name), key.Short, key.Help); key.Kind {
		case "bool":
			opposite := flags.VarPF(setting{all, key, true}, "no-"+flag.Name, "", "do not "+key.Help)
			flag.NoOptDefVal, opposite.NoOptDefVal, opposite.DefValue = "true", "true", ""
			flag.Hidden, opposite.Hidden = key.Default != "", key.Default == ""
		case "paths", "interval":
			flag.NoOptDefVal = "true"
		}
	}
	addIgnored(cmd, "no-vizion", "no-pmx", "no-automation", "no-color", "source-map-support",
		"disable-source-map-support", "trace", "disable-trace", "v8", "event-loop-inspector", "deep-monitoring")
	return all
}

// addIgnored accepts flags of PM2's that have no meaning here, so that scripts which pass them go on working.
func addIgnored(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cmd.Flags().Bool(name, false, "")
		cmd.Flags().Lookup(name).Hidden = true
	}
}

func addNoWait(cmd *cobra.Command, command *ipc.Command) {
	cmd.Flags().BoolVar(&command.NoWait, "no-wait", false, "return once the command is accepted")
}

func addWaitDrained(cmd *cobra.Command, command *ipc.Command) {
	cmd.Flags().BoolVar(&command.WaitDrained, "wait-drained", false,
		"return only when the old processes have gone, so that their folder may be removed")
	cmd.MarkFlagsMutuallyExclusive("wait-drained", "no-wait")
}

// addDeployFlags is for the verbs that take an app to the release which its link leads to.
func addDeployFlags(cmd *cobra.Command, verb ipc.Verb, command *ipc.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&command.KeepRelease, "keep-release", false, "stay in the release that runs, wherever its link leads")
	flags.BoolVar(&command.WithDeps, "with-deps", false,
		"first run the one-off jobs that it depends on, if they have a new release")
	if verb == ipc.Reload {
		flags.BoolVar(&command.Atomic, "atomic", false, "bring every app to its new release, or none")
		flags.BoolVar(&command.OnlyChanged, "only-changed", false, "skip apps whose release and settings are the same")
	}
}

func addAcceptPorts(cmd *cobra.Command, command *ipc.Command) {
	cmd.Flags().BoolVar(&command.AcceptPorts, "accept-ports", false,
		"take a release that listens on other ports than the last")
}

func unknownFlag(cmd *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	hint := suggest.Nearest("--"+unknown.GetSpecifiedName(), names)
	if hint != "" && unknown.GetSpecifiedShortnames() == "" {
		return fmt.Errorf("%w%s", err, hint)
	} else if cmd.Flags().Lookup("args") != nil {
		return fmt.Errorf("%w; the app's own arguments go after --", err)
	}
	return fmt.Errorf("%w; `%s --help` lists the flags", err, cmd.CommandPath())
}
