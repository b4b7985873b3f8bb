package kubernetes

import (
	"cmp"
	"fmt"

	"gpm/ipc"
)

// resources returns the container's limits and requests. They are empty for an app with no limit and no range.
func (a *app) resources() object {
	resources := object{}
	limits := object{}
	if memory := cmp.Or(a.Spec.MaxMemory, a.Spec.MaxMemoryRestart); memory > 0 {
		limits["memory"] = quantity(memory)
		resources["limits"] = limits
	}
	if a.Spec.MaxMemoryRestart > 0 && a.Spec.MaxMemory > 0 {
		a.note("max_memory_restart", "it is left out; a pod is only killed, at max_memory")
	} else if a.Spec.MaxMemoryRestart > 0 {
		a.note("max_memory_restart",
			"it is a hard limit on all of a pod's processes, at which they are killed with no drain; leave room")
	}
	if a.Spec.MaxCPU > 0 {
		limits["cpu"] = millicores(a.Spec.MaxCPU)
		resources["limits"] = limits
	}
	if a.scales() {
		resources["requests"] = object{"cpu": millicores(cmp.Or(a.Spec.MaxCPU, 1))}
	}
	return resources
}

func quantity(size ipc.Size) string {
	unit := ""
	for _, next := range []string{"Ki", "Mi", "Gi"} {
		if size%1024 == 0 {
			size /= 1024
			unit = next
		}
	}
	return fmt.Sprint(uint64(size), unit)
}

func millicores(cores ipc.Cores) string { return fmt.Sprintf("%.0fm", float64(cores)*1000) }

func (a *app) scales() bool { return a.Spec.MinInstances != nil && !a.isJob() }

// count returns the number of pods. For an app that autoscales, that is the high end of its range.
func (a *app) count() int {
	const forEachCPU, leastHighEnd = 2, 4
	declared := a.Spec.Instances
	least := a.Spec.MinInstances
	switch {
	case declared == nil || a.Spec.Schedule != "":
		return 1
	case least != nil && a.isJob():
		a.note("instances", "a Job does not follow the load, so it has the low end of the range, and at least 1 pod")
		return max(*least, 1)
	case *declared > 0:
		return int(*declared)
	case least != nil:
		most := max(2**least, leastHighEnd)
		a.note("instances", "a cluster has no one number of CPUs, so there are at most %d pods; give a number", most)
		return most
	}
	a.note("instances", "a cluster has no one number of CPUs, so there are %d pods; give a number", forEachCPU)
	return forEachCPU
}

// autoscaler returns a HorizontalPodAutoscaler if the app has a range of instances.
func (a *app) autoscaler() []object {
	const busyPercent, longestCalm = 70, 3600
	if !a.scales() {
		return nil
	}
	a.note("instances", "the count follows CPU alone, and needs the cluster's metrics server: each pod requests "+
		"max_cpu or else one core, and more start above %d%% of that", busyPercent)
	if *a.Spec.MinInstances == 0 {
		a.note("instances", "a HorizontalPodAutoscaler does not go down to 0, so one pod stays")
	}
	calm := seconds(a.Spec.ScaleDownWait())
	if calm > longestCalm {
		a.note("scale_down_after", "Kubernetes waits for an hour at most")
	}
	target := object{"type": "Utilization", "averageUtilization": busyPercent}
	return []object{a.object("autoscaling/v2", "HorizontalPodAutoscaler", "spec", object{
		"scaleTargetRef": object{"apiVersion": "apps/v1", "kind": "Deployment", "name": a.id},
		"minReplicas":    max(*a.Spec.MinInstances, 1),
		"maxReplicas":    a.count(),
		"metrics":        []object{{"type": "Resource", "resource": object{"name": "cpu", "target": target}}},
		"behavior":       object{"scaleDown": object{"stabilizationWindowSeconds": min(calm, longestCalm)}},
	})}
}
