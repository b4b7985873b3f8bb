package view

import (
	"cmp"
	"fmt"
	"strings"

	"gpm/cmd/internal/view"
	"gpm/ipc"
)

// List prints the table. Only a terminal that is too narrow for it gets fewer columns.
func List(s view.Screen, processes []Process) {
	nameWidth := 9
	if len(processes) > 0 {
		nameWidth = 0
	}
	for _, p := range processes {
		nameWidth = max(nameWidth, min(widthOf(p.Name)+3, 38))
	}
	full := table{
		header: []string{
			"id", "name", "namespace", "version", "mode", "pid", "uptime", "↺", "status", "cpu", "mem", "user",
			"watching",
		},
		minWidths: []int{2, nameWidth, 11, 7, 7, 8, 6, 4, 9, 8, 8, 8, 8},
	}
	narrow := table{
		header:    []string{"id", "name", "mode", "↺", "status", "cpu", "memory"},
		minWidths: []int{2, min(nameWidth, 18), 8, 4, 9, 8, 8},
	}
	for _, p := range processes {
		word, _, _ := strings.Cut(string(p.status()), " ") // A second word would move awk's fields.
		status := ipc.Status(word)
		mode := string(p.App.Mode)
		full.add(p.ID, p.Name, p.Namespace, p.setting("version"), mode, p.PID, p.uptime(), p.Restarts, status,
			p.cpu(), size(p.Memory), cmp.Or(p.App.Spec.User, p.User), p.watching("enabled", "disabled"))
		narrow.add(p.ID, p.Name, mode, p.Restarts, status, p.cpu(), size(p.Memory))
	}
	if full.fits(s) {
		full.print(s)
	} else {
		narrow.print(s)
	}
}

// Mini prints a paragraph for each process, with no frame and no colour.
func Mini(s view.Screen, processes []Process) {
	for _, p := range processes {
		s.Line("+--- " + p.Name)
		for _, field := range [][2]any{
			{"namespace", p.Namespace},
			{"version", p.setting("version")},
			{"pid", p.PID},
			{"pm2 id", p.ID},
			{"status", p.status()},
			{"mode", p.App.Mode},
			{"restarted", p.Restarts},
			{"uptime", p.uptime()},
			{"memory usage", size(p.Memory) + " "},
			{"error log", p.setting("pm_err_log_path")},
			{"watching", p.watching("yes", "no")},
			{"PID file", p.setting("pm_pid_path")},
		} {
			s.Line(fmt.Sprint(field[0], " : ", field[1]))
		}
		s.Line("")
	}
}
