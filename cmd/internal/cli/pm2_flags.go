package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gpm/ipc"
)

// PM2 accepts each of its flags with every verb, before or after the verb. Each flag is written as NAME or NAME/LETTER.
// --no-daemon is left out on purpose: if a container's command ignored that flag, the container would exit.
var (
	pm2Switches = strings.Fields(`silent/s mini-list/m time disable-logs update-env/a force/f shutdown-with-message
		execute-command/x wait-ip write/w source-map-support disable-source-map-support wait-ready merge-logs
		watch no-color no-vizion no-autostart no-autorestart no-treekill no-pmx no-automation trace disable-trace attach
		v8 event-loop-inspector deep-monitoring`)
	pm2Valued = strings.Fields(`ext name/n interpreter interpreter-args node-args output/o error/e log/l filter-env
		log-type log-date-format env instances/i parallel pid/p kill-timeout/k listen-timeout max-memory-restart
		restart-delay exp-backoff-restart-delay max-restarts user/u uid gid namespace cwd hp service-name cron/c
		cron-restart only ignore-watch watch-delay stop-exit-codes sort`)
)

// pm2Verbs are the verbs that accept all of PM2's flags.
var pm2Verbs = strings.Fields(`start restart reload stop delete scale reset signal ls describe jlist prettylist pid id
	env logs flush reloadLogs save resurrect update kill ping monit runtime`)

// isPM2Flag reports whether PM2 has a flag with a value for a key.
func isPM2Flag(key string) bool {
	return slices.ContainsFunc(pm2Valued, func(flag string) bool {
		name, _, _ := strings.Cut(flag, "/")
		own, _ := ipc.FindKey(name)
		return own.Name == key
	})
}

// isOneOfFlags reports whether an argument is one of some flags, with no value attached.
func isOneOfFlags(arg string, flags []string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool {
		name, letter, hasLetter := strings.Cut(flag, "/")
		return arg == "--"+name || hasLetter && arg == "-"+letter
	})
}

// readAsPM2 lets the verb of a command line take PM2's flags as PM2 does, and returns the arguments to run.
func readAsPM2(ui *console, root *cobra.Command, args []string) []string {
	at := 0
	for ; at < len(args) && strings.HasPrefix(args[at], "-") && args[at] != "--"; at++ {
		if isOneOfFlags(args[at], pm2Valued) {
			at++
		}
	}
	if at >= len(args) {
		return args
	}
	verb, _, _ := root.Find(args[at : at+1])
	if verb == nil || !slices.Contains(pm2Verbs, verb.Name()) {
		return args
	}
	args = slices.Concat(args[at:at+1], args[:at], args[at+1:])
	ends := verb.Name() == "stop" || verb.Name() == "delete"
	addUnusedPM2Flags(ui, verb, verb.Name() == "kill" || verb.Name() == "flush" || ends && slices.Contains(args, "all"))
	for i := 1; i < len(args) && args[i] != "--"; i++ {
		bare := i+1 == len(args) || strings.HasPrefix(args[i+1], "-")
		if bare && isOneOfFlags(args[i], []string{"log/l", "filter-env"}) {
			args[i] += "=true"
		} else if takesValue(verb, args[i]) {
			i++
		}
	}
	return args
}

func takesValue(verb *cobra.Command, arg string) bool {
	var flag *pflag.Flag
	if name, isLong := strings.CutPrefix(arg, "--"); isLong {
		flag = verb.Flags().Lookup(name)
	} else if len(arg) == 2 && arg[0] == '-' {
		flag = verb.Flags().ShorthandLookup(arg[1:])
	}
	return flag != nil && flag.NoOptDefVal == ""
}

// addUnusedPM2Flags gives a verb each PM2 flag that it lacks. Such a flag only prints a warning.
// If the command affects all apps, a flag that looks like a filter is an error, because ignoring it would hit apps that
// the user meant to spare.
func addUnusedPM2Flags(ui *console, verb *cobra.Command, affectsAll bool) {
	flags := verb.Flags()
	flags.AddFlagSet(verb.InheritedFlags())
	for i, flag := range slices.Concat(pm2Switches, pm2Valued) {
		name, letter, _ := strings.Cut(flag, "/")
		if flags.Lookup(name) != nil {
			continue
		}
		if flags.ShorthandLookup(letter) != nil {
			letter = ""
		}
		flags.FuncP(name, letter, "", func(string) error {
			if affectsAll && (name == "name" || name == "namespace" || name == "only") {
				return fmt.Errorf("%s would not keep to those apps; leave it out, or name them as targets", verb.Name())
			}
			ui.errs.Warning(fmt.Sprintf("--%s is ignored, as %s has no use for it", name, verb.Name()))
			return nil
		})
		flags.Lookup(name).Hidden = true
		if i < len(pm2Switches) {
			flags.Lookup(name).NoOptDefVal = "true"
		}
	}
}
