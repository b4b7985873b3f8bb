package keeper

import (
	"io"
	"os"
	"strconv"
	"sync"

	"gpm/supervisor/internal/sockets/fds"
)

// sinking has the launcher run no program, but read some streams to their ends.
const sinking = "sink"

// Sink is a command that discards what is written to the streams, and exits when their writers have gone.
func Sink(name string, streams []int) Command {
	return Command{
		Args:     []string{name, LauncherArg, sinking, strconv.Itoa(len(streams))},
		Dir:      "/",
		HasInput: true,
		Files:    streams,
	}
}

func sink(count string) error {
	streams, err := strconv.Atoi(count)
	var readers sync.WaitGroup
	for given := range streams {
		fd, err := fds.Dup(given) // Package os polls the first three itself, and cannot poll one twice.
		if err != nil {
			return err
		}
		readers.Go(func() {
			_, _ = io.Copy(io.Discard, os.NewFile(uintptr(fd), "stream")) // An error is an end too.
		})
	}
	readers.Wait()
	return err
}
