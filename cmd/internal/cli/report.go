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
	"gpm/supervisor/secret"
)

func (c *cli) report() *cobra.Command {
	return &cobra.Command{
		Use: "report", Short: "Print what a bug report needs: versions, checks, the list and gpm's log",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, findings, log := describeMachine(), c.examine(cmd.Context()), c.lastOwnLines()
			ctx, cancel := context.WithTimeout(cmd.Context(), daemonTimeout)
			defer cancel()
			instances, _ := c.instances(ctx, nil) // The daemon's check tells of a failure.
			report := object{
				"version": daemon.Version, "home": c.home, "host": host,
				"checks": findings, "instances": instances, "log": log,
			}
			return c.show(report, func() {
				c.out.Line("gpm " + daemon.Version + " in " + c.home + ", at " + time.Now().Format(time.RFC3339))
				c.out.Printf("%s, kernel %s, %d CPUs, load %.2f, %s of %s available\n\n",
					host.Platform, host.Kernel, host.CPUs, host.Load[0], host.Available, host.Memory)
				c.out.Findings(findings)
				c.out.Printf("\n")
				c.out.Instances(instances)
				c.out.Printf("\nthe end of %s:\n", ownLog)
				for _, line := range log {
					c.out.Line(line)
				}
			})
		},
	}
}

func (c *cli) lastOwnLines() []string {
	const most, mostBytes = 20, 64 << 10
	var tail []byte
	if file, err := os.Open(filepath.Join(c.home, ownLog)); err == nil { // Without a daemon, there has been no log.
		defer file.Close()
		_, _ = file.Seek(-mostBytes, io.SeekEnd) // A shorter one is read whole.
		tail, _ = io.ReadAll(io.LimitReader(file, mostBytes))
	}
	lines := strings.FieldsFunc(string(tail), func(r rune) bool { return r == '\n' })
	return shellMasker().Lines(lines[max(len(lines)-most, 0):])
}

// shellMasker knows the secrets among this command's own variables.
func shellMasker() *secret.Masker {
	set := secret.Set{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		set.AddVariable(name, value, secret.Inherited)
	}
	return secret.NewMasker(set)
}
