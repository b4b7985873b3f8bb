package handlers

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"gpm/supervisor/internal/node/preload"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/process/stopsignal"
)

var (
	sigint = stopsignal.SetOf(syscall.SIGINT)
	both   = stopsignal.SetOf(syscall.SIGINT, syscall.SIGTERM)
)

// These catch SIGINT by themselves, and SIGTERM only when the program asks.
var catchSIGINT = []string{"python", "pypy", "platform-python", "sh", "dash", "ash", "busybox", "zsh"}

func of(p proc.Process, inspect Inspector) stopsignal.Handling {
	target := target{p, inspect}
	h := parseStatus(target.read("status"))
	h.Program = stopsignal.Unversioned(p.Program())
	if strings.Contains(target.read("wchan"), "sigtimedwait") {
		h.Handled |= target.awaitedSignals() &^ h.Ignored
	}
	switch {
	case p.RunsNode():
		h.Handled |= both // Without the preload's sign, nothing is known.
		if slices.ContainsFunc(p.Files(), marksSIGTERM) {
			h.Handled &^= sigint
		}
	case h.Handled&both != both: // The kernel's answer is the whole truth.
	case slices.Contains(catchSIGINT, h.Program):
		h.Handled &^= sigint
	case h.Program == "ruby" || h.Program == "deno":
		if target.sourceNamesOnlySIGTERM() {
			h.Handled &^= sigint
		}
	default:
		if handled, known := target.runtimeHandlers(h.Program); known {
			h.Handled = handled
		}
	}
	return h
}

func marksSIGTERM(file proc.File) bool { return preload.MarksSIGTERM(file.Target) }

// target is the process that is being looked at.
type target struct {
	proc.Process
	inspect Inspector
}

func (t target) path(name string) string { return "/proc/" + strconv.Itoa(t.PID) + "/" + name }

// read returns nothing for a process that has gone.
func (t target) read(name string) string {
	data, _ := os.ReadFile(t.path(name))
	return string(data)
}

// parseStatus counts a blocked signal as handled, as a program blocks those that it takes by sigwait or signalfd.
func parseStatus(status string) (h stopsignal.Handling) {
	for line := range strings.Lines(status) {
		name, value, _ := strings.Cut(line, ":")
		mask, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		switch name {
		case "SigCgt", "SigBlk":
			h.Handled |= stopsignal.Set(mask)
		case "SigIgn":
			h.Ignored = stopsignal.Set(mask)
		}
	}
	h.Handled &^= h.Ignored
	return h
}
