package monit

import (
	"context"
	"time"

	"gpm/cmd/internal/view"
	"gpm/ipc"
)

const (
	period = time.Second
	// These limits are above what any screen can show.
	mostSamples, mostLines, longestLine = 200, 200, 2048
)

// repeat calls do until ctx ends, with a pause after each call.
func repeat(ctx context.Context, do func()) {
	for ctx.Err() == nil {
		do()
		time.Sleep(period)
	}
}

func last[T any](items []T, most int) []T { return items[max(len(items)-most, 0):] }

func (m *monitor) poll(ctx context.Context, targets []string) {
	repeat(ctx, func() {
		apps, err := m.client.Apps(ctx, ipc.AppQuery{Targets: targets, Connections: true})
		m.send(ctx, func() {
			m.Trouble = "there is no app; `gpm start` adds one"
			if err != nil {
				m.Trouble = err.Error()
			}
			m.updateRows(apps)
		})
	})
}

// updateRows replaces the rows with new measurements.
// The selection stays on its instance, or at least in its app, so that the next key does not act on another app.
func (m *monitor) updateRows(apps []ipc.App) {
	type place struct {
		app   string
		index int
	}
	before := map[place]view.Trend{}
	for _, row := range m.Rows {
		before[place{row.Name, row.Index}] = row
	}
	var rows []view.Trend
	selected := 0
	for _, app := range apps {
		for n, i := range app.Totals() {
			if i.Name == m.app() && (i.Index <= m.Rows[m.Selected].Index || n == 0) {
				selected = len(rows)
			}
			old := before[place{i.Name, i.Index}]
			rows = append(rows, view.Trend{
				Instance: i,
				CPUs:     last(append(old.CPUs, i.CPU), mostSamples),
				Memories: last(append(old.Memories, float64(i.Memory)), mostSamples),
			})
		}
	}
	m.Rows = rows
	m.Selected = selected
}

func (m *monitor) followSelected(ctx context.Context) {
	app := m.app()
	if app == m.followed {
		return
	}
	m.unfollow()
	m.followed = app
	m.Log = nil
	if app == "" {
		return
	}
	ctx, m.unfollow = context.WithCancel(ctx)
	go repeat(ctx, func() {
		m.send(ctx, func() { m.Log = nil }) // The query below sends the history again.
		// The error is dropped, as poll reports a daemon or an app that has gone.
		query := ipc.LogQuery{Targets: []string{app}, Lines: mostLines, Follow: true}
		_ = m.client.Logs(ctx, query, func(line ipc.LogLine) error {
			text := line.Text + string(line.Bytes)
			line.Text = text[:min(len(text), longestLine)]
			line.Bytes = nil
			m.send(ctx, func() { m.Log = last(append(m.Log, line), mostLines) })
			return nil
		})
	})
}
