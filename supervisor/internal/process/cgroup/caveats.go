package cgroup

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpm/ipc"
)

func hasLimits(spec *ipc.Spec) bool { return spec.MaxMemory > 0 || spec.MaxCPU > 0 }

// Caveats names the limits that this process cannot enforce, each with a cause, "; " and a remedy.
func Caveats(spec *ipc.Spec) []string {
	if !hasLimits(spec) {
		return nil
	}
	return ownDelegation().caveats(spec)
}

func (d delegation) caveats(spec *ipc.Spec) (all []string) {
	if d.lack != nil && spec.MaxMemory > 0 && spec.MaxCPU > 0 {
		return []string{"max_memory and max_cpu are not enforced, as " + d.lack.Error()}
	}
	if err := d.lacks("memory"); spec.MaxMemory > 0 && err != nil {
		all = append(all, "max_memory is not enforced, as "+err.Error())
	} else if spec.MaxMemory > 0 && d.freeSwap {
		all = append(all, "max_memory does not count swap, as the kernel does not; boot it with swapaccount=1")
	}
	if err := d.lacks("cpu"); spec.MaxCPU > 0 && err != nil {
		all = append(all, "max_cpu is not enforced, as "+err.Error())
	}
	return all
}

func (d delegation) lacks(controller string) error {
	switch {
	case d.lack != nil || d.has(controller):
		return d.lack
	case d.ofUser:
		return fmt.Errorf("your user's systemd has no %s controller; add `Delegate=cpu memory pids` with "+
			"`sudo systemctl edit user@.service` and reboot, or use the system's unit", controller)
	}
	return fmt.Errorf("gpm's cgroup has no %[1]s controller; delegate it too, and check that the kernel "+
		"is not booted with cgroup_disable=%[1]s", controller)
}

// Probe says what the gpm with this pid can enforce. It fails only for a limit that one of the apps has.
func Probe(pid int, apps []ipc.App) (summary string, _ error) {
	d := placeOf(pid).examine()
	if err := d.failures(apps); err != nil {
		return "", err
	}
	if caveats := d.caveats(&ipc.Spec{MaxMemory: 1, MaxCPU: 1}); len(caveats) > 0 {
		return "no app needs it, but " + strings.Join(caveats, "; "), nil
	}
	return "max_memory and max_cpu are enforced, in a delegated cgroup", nil
}

// failures has each cause with the apps that it concerns, then "; " and the remedies.
func (d delegation) failures(apps []ipc.App) error {
	concerned := map[string][]string{}
	for _, app := range apps {
		for _, caveat := range d.caveats(&app.Spec) {
			concerned[caveat] = append(concerned[caveat], app.Name)
		}
	}
	if len(concerned) == 0 {
		return nil
	}
	var causes, remedies []string
	for _, caveat := range slices.Sorted(maps.Keys(concerned)) {
		cause, remedy, _ := strings.Cut(caveat, "; ")
		causes, remedies = append(causes, strings.Join(concerned[caveat], ", ")+": "+cause), append(remedies, remedy)
	}
	return errors.New(strings.Join(causes, ". ") + "; " + strings.Join(slices.Compact(remedies), "; "))
}
