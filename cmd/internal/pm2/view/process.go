// Package view prints instances with PM2's columns and labels, which scripts cut up with grep and awk.
package view

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"gpm/ipc"
)

const none = "N/A"

// Process is one instance.
type Process struct {
	ipc.Instance
	App *ipc.App
	// Settings is the instance's pm2_env from jlist, so that the table and jlist never disagree.
	Settings map[string]any
	// User is the daemon's user, who runs the instance unless the app names another.
	User string
}

func (p Process) setting(name string) string {
	if value := p.Settings[name]; value != nil {
		return cmp.Or(fmt.Sprint(value), none)
	}
	return none
}

func (p Process) status() ipc.Status { return ipc.Status(p.setting("status")) }

func (p Process) watching(yes, no string) string {
	if len(p.App.Spec.Watch) > 0 {
		return yes
	}
	return no
}

func (p Process) cpu() string { return strconv.FormatFloat(math.Round(p.CPU*10)/10, 'f', -1, 64) + "%" }

func (p Process) uptime() string {
	if p.status() != ipc.Online {
		return "0"
	}
	return age(time.Since(p.Started))
}

// age formats a span in the largest unit that fits into it at least twice, as PM2 does.
func age(span time.Duration) string {
	const day = 24 * time.Hour
	for i, unit := range []time.Duration{365 * day, 30 * day, day, time.Hour, time.Minute} {
		if span >= 2*unit {
			return fmt.Sprintf("%d%c", span/unit, "YMDhm"[i])
		}
	}
	return fmt.Sprintf("%ds", max(span, 0)/time.Second)
}

func size(bytes ipc.Size) string {
	for i, unit := range []ipc.Size{1 << 40, 1 << 30, 1 << 20, 1 << 10} {
		if bytes >= unit {
			return fmt.Sprintf("%.1f%cb", float64(bytes)/float64(unit), "tgmk"[i])
		}
	}
	return fmt.Sprintf("%db", bytes)
}
