package supervisor

import (
	"slices"

	"gpm/ipc"
)

const mostIncidents, incidentLines, longestIncidentLine = 10, 5, 200

// noteIncident keeps an exit for describe, unless it is routine.
func (a *app) noteIncident(p *process, output []string) {
	routine := slices.Contains([]string{"replaced", "stopped", "scaled down", "cron_restart"}, p.Exit.Cause)
	if routine || p.isProxy() && p.Exit.Cause != "" || p.finished() && (p.revision.IsJob() || !p.revision.Spec.Autorestart) {
		return
	}
	incident := ipc.Incident{Exit: *p.Exit, Index: p.Index, PID: p.root.PID, Revision: p.Revision}
	for _, line := range output[max(len(output)-incidentLines, 0):] {
		incident.Output = append(incident.Output, line[:min(len(line), longestIncidentLine)])
	}
	a.Incidents = append(slices.Clone(a.Incidents[max(len(a.Incidents)-mostIncidents+1, 0):]), incident)
}
