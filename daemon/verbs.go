package daemon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"gpm/ipc"
)

const (
	longestCommand  = 16 << 20
	commandPatience = 10 * time.Second
)

// run streams a verb's progress. The verb goes on if its client hangs up.
func (a *api) run(verb ipc.Verb) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		var command ipc.Command
		if err := decode(w, r, &command); err != nil {
			return err
		} else if verb == ipc.SendSignal && command.Signal == 0 {
			return errors.New("no signal was given; name one, such as SIGHUP")
		}
		return a.carryOut(w, verb, &command)
	}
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

// decode reads the whole body first, so that nothing is done for a request that turns out to be broken.
func decode(w http.ResponseWriter, r *http.Request, body any) error {
	conn := http.NewResponseController(w)
	_ = conn.SetReadDeadline(time.Now().Add(commandPatience)) // If the connection has closed, the read says so.
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, longestCommand))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return fmt.Errorf("the command is over %s; send fewer apps at a time", ipc.Size(longestCommand))
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the whole command did not arrive within %s; send it again", commandPatience)
	} else if err == nil {
		_ = conn.SetReadDeadline(time.Time{}) // The answer may take any time.
		err = parseBody(data, body)
	}
	if err != nil {
		return fmt.Errorf("version %s cannot read the command: %w", Version, err)
	}
	return nil
}

// parseBody takes an empty body for an empty object.
func parseBody(data []byte, body any) error {
	if err := ipc.CheckJSON(data); err != nil || len(bytes.TrimSpace(data)) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	err := decoder.Decode(body)
	if err == nil && len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("more follows it; send one JSON value")
	}
	return err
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
