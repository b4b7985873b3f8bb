package cli

import (
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"
)

// printingVerbs have no effect but their output, so they fail if the output is lost, as on a full disk.
// Any other verb keeps the exit status of its work: a reload that has succeeded must not look like a failure.
var printingVerbs = []string{
	"ls", "describe", "history", "why", "check", "pid", "id", "env", "get", "metrics", "report", "slist", "version",
}

func onlyPrints(verb *cobra.Command) bool {
	flags := verb.Flags()
	return slices.Contains(printingVerbs, verb.Name()) && !flags.Changed("listen") || flags.Changed("print")
}

// checkedWriter remembers its first write error. It is safe for concurrent use if its Writer is.
type checkedWriter struct {
	io.Writer
	firstError atomic.Pointer[error]
}

func (w *checkedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if err != nil {
		w.firstError.CompareAndSwap(nil, new(err))
	}
	return n, err
}

// Err returns an error if any write has failed.
func (w *checkedWriter) Err() error {
	if err := w.firstError.Load(); err != nil {
		return fmt.Errorf("the output is incomplete: %w", *err)
	}
	return nil
}
