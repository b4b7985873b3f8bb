package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gpm/cmd/internal/suggest"
	"gpm/ipc"
)

// setting is the flag of one key. Only flags that are given reach the settings.
type setting struct {
	key      ipc.Key
	settings ipc.Settings
	negated  bool
}

func (s setting) String() string { return s.key.Default }
func (s setting) Type() string   { return s.key.Kind }

func (s setting) Set(text string) error {
	if truth, err := strconv.ParseBool(text); err == nil && s.negated {
		text = strconv.FormatBool(!truth)
	}
	if earlier, repeated := s.settings[s.key.Name].(string); repeated && s.key.Kind == "list" {
		text = earlier + "," + text
	}
	s.settings[s.key.Name] = text
	return errors.Unwrap(new(ipc.Spec).Apply(ipc.Settings{s.key.Name: text}))
}

func kebab(key string) string { return strings.ReplaceAll(key, "_", "-") }

// addSettings gives a verb a flag for each key, under each of its names.
func addSettings(cmd *cobra.Command, settings ipc.Settings) {
	flags := cmd.Flags()
	flags.SortFlags = false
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
		flag := flags.VarPF(setting{key, settings, false}, kebab(key.Name), key.Short, key.Help)
		if key.Kind == "bool" {
			opposite := flags.VarPF(setting{key, settings, true}, "no-"+flag.Name, "", "do not "+key.Help)
			flag.NoOptDefVal, opposite.NoOptDefVal, opposite.DefValue = "true", "true", ""
			flag.Hidden, opposite.Hidden = key.Default != "", key.Default == ""
		}
	}
}

func addNoWait(cmd *cobra.Command, command *ipc.Command) {
	cmd.Flags().BoolVar(&command.NoWait, "no-wait", false, "return once the command is accepted")
}

func unknownFlag(cmd *cobra.Command, err error) error {
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	if !isUnknown {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	if hint := suggest.Nearest("--"+unknown.GetSpecifiedName(), names); hint != "" && unknown.GetSpecifiedShortnames() == "" {
		return fmt.Errorf("%w%s", err, hint)
	} else if cmd.Flags().Lookup("args") != nil {
		return fmt.Errorf("%w; the app's own arguments go after --", err)
	}
	return fmt.Errorf("%w; `%s --help` lists the flags", err, cmd.CommandPath())
}
