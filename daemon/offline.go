package daemon

import (
	"context"

	"gpm/daemon/internal/api"
	"gpm/daemon/internal/listener"
	"gpm/ipc"
)

// FlushLogs empties every log in home, for when no daemon runs.
func FlushLogs(home string) error { return api.FlushLogs(home) }

// ReadLogs reads the logs in home when no daemon runs. It does not wait for new lines.
func ReadLogs(ctx context.Context, home string, query ipc.LogQuery, each func(ipc.LogLine) error) error {
	return api.ReadLogs(ctx, home, query, each)
}

// MetricsAddress reads [HOST:]PORT. A bare port means loopback, which it does not for an app.
func MetricsAddress(text string) (string, error) { return listener.ParseAddress(text) }
