package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"gpm/ipc"
)

const longestCommand = 16 << 20

// run streams a verb's progress. The verb goes on if its client hangs up.
func (a *api) run(w http.ResponseWriter, r *http.Request) error {
	var command ipc.Command
	if err := decode(w, r, &command); err != nil {
		return err
	}
	return a.carryOut(w, ipc.Verb(r.PathValue("verb")), &command)
}

func (a *api) check(w http.ResponseWriter, r *http.Request) error {
	var command ipc.Command
	if err := decode(w, r, &command); err != nil {
		return err
	}
	plans, err := a.apps.Check(command)
	if err != nil {
		return err
	}
	return answer(w, plans)
}

func (a *api) carryOut(w http.ResponseWriter, verb ipc.Verb, command *ipc.Command) error {
	lines := &backlog{arrived: make(chan struct{}, 1)}
	await, err := a.apps.Accept(verb, command, lines.add)
	if err != nil {
		return err
	}
	go func() { lines.add(ipc.Progress{Result: await()}) }()

	for encoder := newLines(w); encoder.Flush() == nil; {
		for _, line := range lines.take() {
			if encoder.Encode(line) != nil || line.Result != nil {
				return nil
			}
		}
	}
	return nil
}

func decode(w http.ResponseWriter, r *http.Request, body any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, longestCommand))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	err := decoder.Decode(body)
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return fmt.Errorf("the command is over %s; send fewer apps at a time", ipc.Size(longestCommand))
	} else if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("version %s cannot read the command: %w", Version, err)
	}
	return nil
}

// backlog keeps a slow client from holding up an app. A verb has a few lines for each instance, so it needs no bound.
type backlog struct {
	arrived chan struct{}

	mu    sync.Mutex
	lines []ipc.Progress
}

func (b *backlog) add(line ipc.Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, line)
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}

func (b *backlog) take() (lines []ipc.Progress) {
	<-b.arrived
	b.mu.Lock()
	defer b.mu.Unlock()
	lines, b.lines = b.lines, nil
	return lines
}
