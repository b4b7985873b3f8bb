package web

import (
	"cmp"
	"slices"
	"time"

	"gpm/daemon/internal/web/history"
	"gpm/ipc"
)

// detail is the view of one app. Each text in it that an app or a command has made must go through Mask.
type detail struct {
	frame
	summary
	*secrets
	Mode        ipc.Mode
	Job         bool
	LastSuccess time.Time
	Addresses   []string
	Warnings    []string
	Uncounted   string
	Sides       []side // the old and the new, during a trial
	Charts      charts
	Story       ipc.Story
	Unread      error // why Story could not be read
	Processes   []process
	History     []attempt // the newest first
	Previous    int       // the revision that ran before the current one first did, if any
}

type process struct {
	ipc.Instance
	Usage usage
}

type attempt struct {
	ipc.Attempt
	Current bool
	Earlier bool // the app can be rolled back to this revision
}

// side is one revision in a trial.
type side struct {
	Revision, Percent, Count int
	Answered, Failed         int // by these processes, since they started
	usage
}

func (s *server) detail(f frame, app *ipc.App, day bool, now time.Time) detail {
	secrets := s.secretsOf(app.Name)
	span := history.Hour
	if day {
		span = history.Day
	}
	d := detail{
		frame: f, summary: summarize(app, secrets, now), secrets: secrets,
		Mode: app.Mode, Job: app.Spec.Schedule != "", LastSuccess: app.LastSuccess, Warnings: app.Warnings,
		Sides: sidesOf(app),
	}
	d.History, d.Previous = historyOf(app)
	d.Story, d.Unread = s.Apps.Why(app.Name)
	d.Charts = chartsOf(s.history.Points(app.Name, span, now), span, d.usage)
	for _, i := range history.Processes(app) {
		d.Processes = append(d.Processes, process{i, usageOf([]ipc.Instance{i})})
		d.Addresses = append(d.Addresses, i.Addresses...)
		d.Uncounted = cmp.Or(d.Uncounted, i.Uncounted)
	}
	slices.Sort(d.Addresses)
	d.Addresses = slices.Compact(d.Addresses)
	return d
}

// historyOf returns the history, newest first, and the revision that a plain rollback would return to.
// A rollback lists a revision a second time, so the previous revision is the one before its first deploy.
func historyOf(app *ipc.App) (attempts []attempt, previous int) {
	found := false
	for _, a := range slices.Backward(app.History) {
		deployed := a.Outcome == ipc.Deployed
		same := a.Revision == app.Revision
		attempts = append(attempts, attempt{a, deployed && same && !found, deployed && !same})
		if deployed && same {
			found = true
			previous = 0
		} else if deployed && found {
			previous = cmp.Or(previous, a.Revision)
		}
	}
	return attempts, previous
}

func sidesOf(app *ipc.App) []side {
	trial := app.Trial
	if trial == nil {
		return nil
	}
	sides := []side{
		{Revision: app.Revision, Percent: 100 - trial.Percent},
		{Revision: trial.Revision, Percent: trial.Percent},
	}
	for n := range sides {
		s := &sides[n]
		isOther := func(i ipc.Instance) bool { return i.PID == 0 || i.Revision != s.Revision }
		own := slices.DeleteFunc(slices.Clone(app.Instances), isOther)
		s.Count = len(own)
		s.usage = usageOf(own)
		for _, i := range own {
			if i.Requests != nil {
				s.Answered += i.Requests.Total
				s.Failed += i.Requests.Errors
			}
		}
		if s.Count > 0 { // Show figures per instance, as the two revisions have different numbers of instances.
			s.CPU, s.Memory = s.CPU/float32(s.Count), s.Memory/float32(s.Count)
		}
	}
	return sides
}
