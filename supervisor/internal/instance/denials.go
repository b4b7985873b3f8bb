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

// hostRefusal names the setting of the host that has cost a failed process its socket, where gpm saw no call.
func (i *Instance) hostRefusal(output string) string {
	if clues := i.found.Clues; i.launch.Handoff && clues.SaysInUse && !clues.LostPrivatePort {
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

// deniedPort is the one that a program says it may not listen on, or 0.
func deniedPort(output string) uint16 {
	for _, line := range regexp.MustCompile(`(?im)^.*(permission denied|EACCES).*$`).FindAllString(output, -1) {
		found := regexp.MustCompile(`(?i)(?:listen|bind).*(?:[\d\]: ]:|port |', )(\d+)\b`).FindStringSubmatch(line)
		if found != nil {
			number, _ := strconv.ParseUint(found[1], 10, 16) // One that is too large is no low port.
			return uint16(number)
		}
	}
	return 0
}
