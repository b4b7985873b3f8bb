package web

import (
	"cmp"
	"slices"
	"time"

	"gpm/daemon/internal/web/history"
	"gpm/ipc"
)

// overview is the view of all apps, with what is wrong first.
type overview struct {
	frame
	Apps     []overviewRow
	Troubled int
	Total    usage
}

type overviewRow struct {
	summary
	Spark spark
}

func (s *server) overview(f frame, now time.Time) overview {
	apps := s.Apps.Overview()
	o := overview{frame: f}
	var all []ipc.Instance
	for i := range apps {
		app := &apps[i]
		hour := s.history.Points(app.Name, history.Hour, now)
		row := overviewRow{summarize(app, s.secretsOf(app.Name), now), sparkOf(hour)}
		o.Apps = append(o.Apps, row)
		all = append(all, history.Processes(app)...)
		if row.Tone <= warn {
			o.Troubled++
		}
	}
	o.Total = usageOf(all)
	// Healthy apps are sorted by name alone, so that a job's row does not move each time the job runs.
	slices.SortFunc(o.Apps, func(a, b overviewRow) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Name, b.Name))
	})
	return o
}

func (r overviewRow) rank() tone {
	if r.Tone <= warn || r.Trial != nil {
		return r.Tone
	}
	return good
}
