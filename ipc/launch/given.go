package launch

import (
	"fmt"
	"hash/crc32"
	"os"
	"strings"

	"gpm/ipc"
)

// An app may run gpm itself, as a deploy hook does.
// The variables that gpm gave to that app must not leak into the app that the command starts.
// So each process carries a list of the variables that gpm gave it.

// givenVariable holds a checksum of each NAME=value, so a variable that the app has changed counts as its own.
const givenVariable = "GPM_GIVEN"

// mostGiven keeps the list below the kernel's limit on one variable.
const mostGiven = 10_000

func checksum(variable string) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(variable)))
}

// ListGiven returns the GPM_GIVEN variable for a process. The arguments and the result have the form NAME=value.
func ListGiven(variables []string) string {
	checksums := make([]string, min(len(variables), mostGiven))
	for i := range checksums {
		checksums[i] = checksum(variables[i])
	}
	return givenVariable + "=" + strings.Join(checksums, ",")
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

// WithoutGiven removes the variables that gpm gave to the app from which the caller descends, if there is such an app.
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
		if name != givenVariable && !given[checksum(name+"="+value)] {
			own[name] = value
		}
	}
	return own
}
