package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gpm/supervisor"
)

const successorPatience = 5 * time.Second

// checkSuccessor refuses a binary that cannot take over, before this daemon has given anything up.
func checkSuccessor(ctx context.Context, binary string) error {
	if !filepath.IsAbs(binary) {
		return fmt.Errorf("%q is not the absolute path of a binary", binary)
	}
	ctx, cancel := context.WithTimeout(ctx, successorPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, successorArg, strconv.Itoa(supervisor.KeeperProtocol))
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	switch answer, _, _ := strings.Cut(string(output), "\n"); {
	case err != nil && cmd.ProcessState == nil:
		return fmt.Errorf("%s cannot take over: %w; give the path of a gpm binary",
			binary, cmp.Or(errors.Unwrap(err), err))
	case err != nil:
		return fmt.Errorf("%s cannot take over: it said %.200q (%w)", binary, answer, err)
	case answer != successorAnswer:
		return fmt.Errorf("%s cannot take over: it said %.200q; give the path of a gpm binary", binary, answer)
	}
	return nil
}

const successorAnswer = "ready to take over"

// answerAsSuccessor is the other side of checkSuccessor.
func answerAsSuccessor(args []string) error {
	if len(args) != 1 || args[0] != strconv.Itoa(supervisor.KeeperProtocol) {
		return fmt.Errorf("version %s cannot succeed that keeper; use `gpm kill`, and then `gpm resurrect`", Version)
	}
	_, err := fmt.Println(successorAnswer)
	return err
}

// DiskIsFull reports whether home has no room for a file. An earlier release's keeper needs a file for an update.
func DiskIsFull(home string) bool {
	file, err := os.CreateTemp(home, ".room")
	if err == nil {
		defer os.Remove(file.Name())
		defer file.Close()
		_, err = file.Write(make([]byte, 64<<10))
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
