package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gpm/daemon"
	"gpm/ipc/textfile"
	"gpm/supervisor/secret"
)

func reportVerb(ui *console, api *connection) *cobra.Command {
	return &cobra.Command{
		Use: "report", Short: "Print what a bug report needs: versions, checks, the list and gpm's log",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			machine := describeMachine()
			findings := runChecks(cmd.Context(), api)
			log := lastOwnLines(api)
			ctx, cancel := context.WithTimeout(cmd.Context(), daemonTimeout)
			defer cancel()
			instances, _ := api.instances(ctx, nil) // The "daemon" check reports a failure.
			report := object{
				"version": daemon.Version, "home": api.home, "host": machine,
				"checks": findings, "instances": instances, "log": log,
			}
			return ui.show(report, func() {
				ui.out.Line("gpm " + daemon.Version + " in " + api.home + ", at " + time.Now().Format(time.RFC3339))
				ui.out.Printf("%s, kernel %s, %d CPUs, load %.2f, %s of %s available\n\n",
					machine.Platform, machine.Kernel, machine.CPUs, machine.Load[0], machine.Available, machine.Memory)
				ui.out.Findings(findings)
				ui.out.Printf("\n")
				ui.out.Instances(instances)
				ui.out.Printf("\nthe end of %s:\n", ownLog)
				for _, line := range log {
					ui.out.Line(line)
				}
			})
		},
	}
}

func lastOwnLines(api *connection) []string {
	const most, mostBytes = 20, 64 << 10
	var tail []byte
	if file, err := textfile.Open(filepath.Join(api.home, ownLog)); err == nil { // A new home has no log.
		defer file.Close()
		_, _ = file.Seek(-mostBytes, io.SeekEnd) // For a shorter log the seek fails, and the whole log is read.
		tail, _ = io.ReadAll(io.LimitReader(file, mostBytes))
	}
	lines := strings.FieldsFunc(string(tail), func(r rune) bool { return r == '\n' })
	return shellMasker().Lines(lines[max(len(lines)-most, 0):])
}

// shellMasker returns a masker for the secrets in this command's own environment.
func shellMasker() *secret.Masker {
	set := secret.Set{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		set.AddVariable(name, value, secret.Inherited)
	}
	return secret.NewMasker(set)
}
