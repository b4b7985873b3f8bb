package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/npm"
)

func deepUpdateVerb(ui *console) *cobra.Command {
	return &cobra.Command{
		Use: "deepUpdate", Short: "Have npm install the latest gpm, and then update", Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			binary, _ := os.Executable() // An empty path is refused below.
			args := npm.Upgrade(binary)
			launcher, err := exec.LookPath(os.Args[0])
			if args == nil || err != nil {
				return errors.New("this gpm is not from `npm install -g`; " +
					"install the new one as you did this one, then run `gpm update`")
			}
			install := exec.CommandContext(cmd.Context(), "npm", args...)
			install.Stdout = os.Stderr
			install.Stderr = os.Stderr
			if err := install.Run(); err != nil {
				return fmt.Errorf("npm has failed (%w), and the daemon is as it was; mend that, and try again", err)
			}
			err = syscall.Exec(launcher, []string{launcher, "update", fmt.Sprint("--json=", ui.json)}, os.Environ())
			return fmt.Errorf("cannot run the new gpm: %w; run `gpm update`", err)
		},
	}
}
