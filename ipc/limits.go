package ipc

import (
	"fmt"
	"strconv"
	"strings"
)

// Cores is an amount of CPU: 1 is all of one core's time.
type Cores float64

func parseCores(word string) (Cores, error) {
	digits, isPercent := strings.CutSuffix(word, "%")
	cores, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if isPercent {
		cores /= 100
	}
	if err == nil && (cores == 0 || cores >= 0.01 && cores <= 4096) {
		return Cores(cores), nil
	}
	return 0, fmt.Errorf("%q is not an amount of CPU; write it as 1.5 or 50%%, from 1%% up", word)
}

// Niceness is a process's nice value.
type Niceness int

func parseNiceness(word string) (Niceness, error) {
	number, err := strconv.Atoi(word)
	if err != nil || number < -20 || number > 19 {
		return 0, fmt.Errorf("%q is not a whole number from -20 to 19", word)
	}
	return Niceness(number), nil
}

func (s *Spec) limitChecks() []KeyError {
	return []KeyError{
		{"max_memory", require(s.MaxMemory == 0 || s.MaxMemory >= 1<<20,
			"the least is 1M; a bare number is in bytes, so write 512M for megabytes")},
		{"max_open_files", require(s.MaxOpenFiles == 0 || s.MaxOpenFiles >= 32,
			"the least is 32, as a runtime needs some of its own")},
	}
}
