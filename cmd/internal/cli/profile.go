package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/cpuprofile"
	"gpm/ipc"
)

// profileReport is what --json prints.
type profileReport struct {
	*ipc.Profiled
	File string `json:"file"`
	Size int64  `json:"size"`
	*cpuprofile.Summary
}

func profileVerb(ui *console, api *connection) *cobra.Command {
	var query ipc.ProfileQuery
	var path string
	cmd := &cobra.Command{
		Use:     "profile TARGET",
		Short:   "Show where a Node instance spends its time, or take a snapshot of its heap",
		Aliases: []string{"profile:cpu", "profile:mem"},
		Example: "  gpm profile web --for 2s\n  gpm profile 3 --heap -o leak.heapsnapshot",
		Args:    takes(1, 1), ValidArgsFunction: api.completeApps,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		targets, err := api.targets(cmd.Context(), args)
		query.Heap = query.Heap || cmd.CalledAs() == "profile:mem"
		switch {
		case err != nil:
			return err
		case len(targets) != 1:
			return fmt.Errorf("%q is not one app; give an app's name, or an instance's id", args[0])
		case query.For == 0:
			return errors.New("--for must be more than 0, such as 2s")
		case query.Heap && !cmd.Flags().Changed("for"):
			query.For = 0
		}
		query.Target = targets[0]
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		report, err := takeProfile(ctx, ui, api, query, path)
		if err != nil && ctx.Err() != nil {
			return errors.New("interrupted, so no file is written")
		}
		if err != nil {
			return asUnknownTarget(err, query.Target)
		}
		return ui.show(report, func() { printProfile(ui, report) })
	}
	flags := cmd.Flags()
	flags.TextVar(&query.For, "for", ipc.DefaultProfileTime, "sample for this `duration`, up to 5m")
	flags.BoolVar(&query.Heap, "heap", false, "take the instance out of traffic, and write a heap snapshot")
	flags.IntVar(&query.PID, "pid", 0, "take this process of the app, and not its server")
	flags.StringVarP(&path, "output", "o", "", "write this `file`, and not one that is named after the app")
	return cmd
}

// takeProfile writes a profile through a temporary file, so the result is whole or absent, and only the caller can read
// it.
// It refuses a path that is a symbolic link, a pipe or a device.
func takeProfile(
	ctx context.Context, ui *console, api *connection, query ipc.ProfileQuery, path string,
) (r profileReport, _ error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return r, fmt.Errorf("%s is not a plain file; give -o the name of one", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".gpm-profile-")
	if err != nil {
		folder, _ := filepath.Abs(filepath.Dir(path)) // The folder is only for the message.
		return r, fmt.Errorf("cannot write in %s: %w; name another place with -o", folder, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if r.Profiled, err = api.client.Profile(ctx, query, file, ui.progress); err != nil {
		return r, err
	}
	if r.Size, err = file.Seek(0, io.SeekCurrent); err != nil {
		return r, err
	}
	extension := "heapsnapshot"
	if !query.Heap {
		extension = "cpuprofile"
		if r.Summary, err = cpuprofile.Summarize(io.NewSectionReader(file, 0, r.Size)); err != nil {
			return r, fmt.Errorf("pid %d has sent a profile that cannot be read: %w", r.PID, err)
		}
	}
	when := time.Now().Format("20060102-150405")
	usual := fmt.Sprintf("%.100s-%d-%s.%s", url.PathEscape(r.App), r.ID, when, extension)
	if r.File, err = filepath.Abs(cmp.Or(path, usual)); err != nil {
		return r, err
	}
	if err := file.Close(); err != nil {
		return r, err
	}
	return r, os.Rename(file.Name(), r.File)
}

func printProfile(ui *console, r profileReport) {
	next := "DevTools opens it under Memory. It holds every secret that the process does, so keep it private"
	if r.Summary != nil {
		here, _ := os.Getwd() // Without a working directory, paths are printed in full.
		ui.out.Profile(r.Summary, here)
		next = "DevTools opens it under Performance"
	}
	ui.out.Printf("\nwrote %s (%s)\n%s.\n", r.File, ipc.Size(r.Size), next)
}
