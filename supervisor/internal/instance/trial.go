package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

const longestCheck = 5 * time.Minute

// SetMode tells its preloads what a trial asks of them.
func (i *Instance) SetMode(mode requests.Mode) {
	i.actor.Post(func() {
		i.mode = mode
		i.instruct(i.preloads...)
	})
}

func (i *Instance) attached() (preloads []*channel.Conn) {
	i.actor.Call(func() { preloads = slices.Clone(i.preloads) })
	return preloads
}

// Tally waits until its preloads have heard all that they were told, and have handed in their counts.
func (i *Instance) Tally(ctx context.Context) (heard bool) {
	return channel.AwaitHeard(ctx, i.attached())
}

// Check runs a command line against the process, and waits for that.
func (i *Instance) Check(ctx context.Context, line string) ([]string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, longestCheck, fmt.Errorf("it ran for %s", longestCheck))
	defer cancel()
	var e endpoints
	i.actor.Call(func() { e = i.sockets.endpoints() })
	return i.runAgainst(ctx, e, line)
}

// LastLines waits for its output so far.
func (i *Instance) LastLines() []string { return i.child.Output.Flush() }

// counted takes the reports of a preload. Behind the proxy, that counts the requests.
func (i *Instance) counted(reports []requests.Report) {
	for _, report := range reports {
		if report.Serial = i.launch.Serial; i.launch.Revision.Observer() != revision.ByPreload {
			report.Counts = requests.Counts{}
		}
		i.group.needs.Requests.Add(&report)
	}
}

func (i *Instance) describeRequests(row *ipc.Instance, found *model.Findings) {
	counted, loop := i.group.needs.Requests.Describe(i.launch.Serial)
	switch row.EventLoop = loop; {
	case found.ObserverUnder(i.launch.Revision) != revision.ByNobody:
		row.Requests = counted
	case len(row.Addresses) == 0:
	case found.Node != "":
		row.Uncounted = "it runs an earlier release's preload; a reload changes that"
	default:
		row.Uncounted = "gpm sees only those of Node, and those behind --proxy"
	}
}
