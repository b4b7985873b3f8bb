package supervisor

import (
	"context"

	"gpm/ipc"
	"gpm/supervisor/internal/actor"
)

// Progress is the stream of lines of one verb, for one reader. The last line has the Result.
// The verb never waits for the reader, and goes on if the reader leaves.
// A verb has only a few lines for each instance, so the stream needs no bound.
type Progress struct{ lines *actor.Mailbox[ipc.Progress] }

// Next waits for more lines. It returns nil only if ctx has ended.
func (p *Progress) Next(ctx context.Context) []ipc.Progress {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-p.lines.Arrived():
		}
		if lines := p.lines.Take(); len(lines) > 0 {
			return lines
		}
	}
}

// Result discards the lines, and waits for the verb's end.
func (p *Progress) Result() *ipc.Result {
	for {
		for _, line := range p.Next(context.Background()) {
			if line.Result != nil {
				return line.Result
			}
		}
	}
}
