package instance

import (
	"os"
	"regexp"
	"strconv"
	"syscall"

	"gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/sockets/handoff"
	"gpm/supervisor/internal/sockets/port"
)

// machineRefusal names the setting of the machine that has cost a failed process its socket.
// It goes by the output, as gpm saw no call.
func (c *clueFinder) machineRefusal(output string) string {
	if clues := c.found.Clues; c.launch.Handoff && clues.SaysInUse && !clues.LostPrivatePort {
		if err := handoff.Forbidden(); err != nil {
			return err.Error()
		}
	}
	own := &syscall.Credential{Uid: uint32(os.Geteuid())}
	if denied := deniedPort(output); denied != 0 && !account.MayBind(own, denied) {
		return port.LowPortRemedy
	}
	return ""
}

// deniedPort returns the port that a program says it may not listen on, or 0.
func deniedPort(output string) uint16 {
	for _, line := range regexp.MustCompile(`(?im)^.*(permission denied|EACCES).*$`).FindAllString(output, -1) {
		found := regexp.MustCompile(`(?i)(?:listen|bind).*(?:[\d\]: ]:|port |', )(\d+)\b`).FindStringSubmatch(line)
		if found != nil {
			number, _ := strconv.ParseUint(found[1], 10, 16) // A number that is too large is no low port.
			return uint16(number)
		}
	}
	return 0
}
