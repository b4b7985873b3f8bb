package kubernetes

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"gpm/ipc"
)

// workload returns a CronJob for a scheduled app, a Job for an app that runs once, and otherwise a Deployment.
func (a *app) workload() (object, error) {
	container := a.container()
	pod := object{
		"containers":                    []object{container},
		"terminationGracePeriodSeconds": seconds(ipc.Duration(a.Spec.LongestKillTimeout())),
		// A Service called db would otherwise set DB_PORT to a URL.
		"enableServiceLinks": false,
		// As pid 1, the app would ignore every signal that it has no handler for, and have orphans to reap.
		"shareProcessNamespace": true,
	}
	template := object{
		"metadata": object{"labels": a.labels(), "annotations": object{"gpm/variables": text(a.variablesMark())}},
		"spec":     pod,
	}
	if a.isJob() {
		pod["restartPolicy"] = "Never"
		return a.job(object{"template": template, "backoffLimit": 0})
	}

	if !a.serves() {
		a.note("port", "none is declared, so it has no Service and no drain; if it listens, set port")
	} else if drain := seconds(a.Spec.DrainTimeout); drain > 0 {
		container["lifecycle"] = object{"preStop": object{"sleep": object{"seconds": drain}}}
		pod["terminationGracePeriodSeconds"] = drain + seconds(ipc.Duration(a.Spec.LongestKillTimeout()))
	}
	if !a.Spec.Autorestart {
		a.note("autorestart", "a Deployment restarts every pod that exits")
	}
	spec := object{
		"replicas":                a.count(),
		"selector":                object{"matchLabels": a.labels()},
		"template":                template,
		"strategy":                a.strategy(),
		"minReadySeconds":         seconds(a.Spec.MinUptime),
		"progressDeadlineSeconds": 600 + seconds(a.Spec.MinUptime+a.Spec.ListenTimeout),
	}
	if !a.Spec.Autostart {
		spec["replicas"] = 0
	} else if a.scales() { // Each apply would undo the autoscaler's work.
		delete(spec, "replicas")
	}
	return a.object("apps/v1", "Deployment", "spec", spec), a.addProbes(container)
}

func (a *app) isJob() bool { return a.Spec.Schedule != "" || !a.Spec.Autorestart && !a.serves() }

func (a *app) job(spec object) (object, error) {
	if a.Spec.HealthCheck != "" {
		a.note("health_check", "a job is not probed")
	}
	if a.Spec.Schedule == "" {
		spec["parallelism"] = a.count()
		spec["completions"] = a.count()
		spec["suspend"] = !a.Spec.Autostart
		a.note("autorestart", "with no port, it is a Job, which runs once; delete that before you apply a new one")
		return a.object("batch/v1", "Job", "spec", spec), nil
	}
	cron := object{
		"jobTemplate": object{"spec": spec}, "suspend": !a.Spec.Autostart, "concurrencyPolicy": "Forbid",
		"startingDeadlineSeconds": 60, // Without a deadline, Kubernetes would make up for a missed run.
	}
	if err := a.addSchedule(cron); err != nil {
		return nil, &ipc.KeyError{Key: "schedule", Err: fmt.Errorf("%q: %w", a.Spec.Schedule, err)}
	}
	return a.object("batch/v1", "CronJob", "spec", cron), nil
}

func (a *app) container() object {
	container := object{
		"name":    a.id,
		"image":   text(a.options.Image),
		"command": verbatim(a.command),
		"envFrom": a.sources(),
	}
	if folder := a.workingDir(); folder != "" {
		container["workingDir"] = text(folder)
	}
	var ports []object
	for _, port := range a.ports {
		ports = append(ports, object{"containerPort": port})
	}
	if a.serves() {
		container["ports"] = ports
	}
	if resources := a.resources(); len(resources) > 0 {
		container["resources"] = resources
	}
	security := object{}
	for _, id := range [][3]string{{"user", "runAsUser", a.Spec.User}, {"group", "runAsGroup", a.Spec.Group}} {
		if number, err := strconv.ParseUint(id[2], 10, 31); err == nil {
			security[id[1]] = number
			container["securityContext"] = security
		} else if id[2] != "" {
			a.note(id[0], "Kubernetes takes only a number; give one, or put USER in the image")
		}
	}
	return container
}

// strategy keeps fork mode's promise that an instance never runs beside its replacement.
func (a *app) strategy() object {
	program := path.Base(a.command[0])
	isNode := slices.Contains(strings.Fields("node nodejs npm npx yarn pnpm corepack"), program)
	if !a.Spec.Clustered() && (a.Spec.ExecMode != ipc.Auto || a.count() == 1 || !isNode) {
		if a.serves() {
			a.note("exec_mode",
				"in fork mode, all pods stop before new ones start, and requests fail meanwhile; "+
					"cluster gives a rolling update")
		}
		return object{"type": "Recreate"}
	}
	var surge any = int(a.Spec.Parallel)
	switch a.Spec.Parallel {
	case 0:
		surge = "25%"
	case ipc.AllAtOnce:
		surge = "100%"
	}
	return object{"type": "RollingUpdate", "rollingUpdate": object{"maxSurge": surge, "maxUnavailable": 0}}
}
