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

func (s *site) overview(f frame, now time.Time) overview {
	apps := s.Apps.Overview()
	o := overview{frame: f}
	var all []ipc.Instance
	for i := range apps {
		app := &apps[i]
		hour := s.history.Points(app.Name, history.Hour, now)
		row := overviewRow{summarize(app, s.secretsOf(app.Name), now), sparkOf(hour)}
		if o.Apps, all = append(o.Apps, row), append(all, history.Processes(app)...); row.Tone <= warn {
			o.Troubled++
		}
	}
	o.Total = usageOf(all)
	// The untroubled go by name alone, so that a job does not jump about as it runs.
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
