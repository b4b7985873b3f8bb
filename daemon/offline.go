package daemon

import (
	"context"

	"gpm/daemon/internal/api"
	"gpm/daemon/internal/listener"
	"gpm/ipc"
)

// FlushLogs empties every log in home, for when no daemon runs.
func FlushLogs(home string) error { return api.FlushLogs(home) }

// ReadLogs does what the daemon of home would, for when none runs. It does not follow.
func ReadLogs(ctx context.Context, home string, query ipc.LogQuery, each func(ipc.LogLine) error) error {
	return api.ReadLogs(ctx, home, query, each)
}

// MetricsAddress reads [HOST:]PORT. Unlike an app's, a bare port is on loopback.
func MetricsAddress(text string) (string, error) { return listener.ParseAddress(text) }
