package launch

import (
	"fmt"
	"hash/crc32"
	"os"
	"strings"

	"gpm/ipc"
)

// An app may run gpm itself, as a deploy hook does. The variables that gpm gave to that app are not its shell's,
// so they must not pass to the app that the command starts. Each process carries a list of them for that purpose.

// givenVariable holds a checksum of each NAME=value, so a variable that the app has changed counts as its own.
const givenVariable = "GPM_GIVEN"

// mostGiven keeps the list below the kernel's limit on one variable.
const mostGiven = 10_000

func mark(variable string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(variable))) }

// ListGiven returns the variable that lists those which gpm gives to a process. Each is written as NAME=value.
func ListGiven(variables []string) string {
	marks := make([]string, min(len(variables), mostGiven))
	for i := range marks {
		marks[i] = mark(variables[i])
	}
	return givenVariable + "=" + strings.Join(marks, ",")
}

// Shell returns the variables of this process.
func Shell() ipc.Env {
	shell := ipc.Env{}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); name != "" {
			shell[name] = value
		}
	}
	return shell
}

// WithoutGiven returns a caller's variables, less those that gpm gave to the app which the caller descends from.
func WithoutGiven(shell ipc.Env) ipc.Env {
	list, isListed := shell[givenVariable]
	if !isListed {
		return shell
	}
	given := map[string]bool{}
	for one := range strings.SplitSeq(list, ",") {
		given[one] = true
	}
	own := ipc.Env{}
	for name, value := range shell {
		if name != givenVariable && !given[mark(name+"="+value)] {
			own[name] = value
		}
	}
	return own
}
