package keeper

import (
	"io"
	"os"
	"strconv"
	"sync"

	"gpm/supervisor/internal/sockets/fds"
)

// Sink is a command that discards what is written to the streams, and exits when their writers have gone.
func Sink(name string, streams []int) Command {
	return Command{
		Args:     []string{name, ExecStageArg, sinking, strconv.Itoa(len(streams))},
		Dir:      "/",
		HasInput: true,
		Files:    streams,
	}
}

func sink(count string) error {
	streams, err := strconv.Atoi(count)
	var readers sync.WaitGroup
	for given := range streams {
		fd, err := fds.Dup(given) // Package os already polls descriptors 0 to 2, and cannot poll them twice.
		if err != nil {
			return err
		}
		readers.Go(func() {
			_, _ = io.Copy(io.Discard, os.NewFile(uintptr(fd), "stream")) // A read error ends the stream too.
		})
	}
	readers.Wait()
	return err
}
