// Package monit is the full-screen view: it watches the daemon, and turns keys into verbs.
package monit

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"gpm/cmd/internal/view"
	"gpm/ipc"
)

// frameTime is the least time between two redraws. It limits the cost of an app that floods its log.
const frameTime = 50 * time.Millisecond

// monitor is the state of the screen. Only Run's goroutine touches it; other goroutines send it changes.
type monitor struct {
	view.Dashboard
	client  *ipc.Client
	changes chan func()

	followed       string // the app whose log is shown
	unfollow       context.CancelFunc
	confirmingStop string // the app for which a stop awaits y or n
}

// Run shows the apps that the targets match on the terminal, until a key or a signal ends it.
func Run(ctx context.Context, client *ipc.Client, screen view.Screen, targets []string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	t, err := openTerminal()
	if err != nil {
		return err
	}
	defer t.close()

	m := &monitor{client: client, changes: make(chan func()), unfollow: func() {}}
	keys := make(chan string)
	go readKeys(os.Stdin, keys)
	go m.poll(ctx, targets)
	frame := time.After(0)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-frame:
			t.draw(screen.Dashboard(&m.Dashboard, t.width, t.height))
			frame = nil
			continue
		case <-resized:
			t.measure()
		case change := <-m.changes:
			change()
		case key, open := <-keys:
			if !open || key == "q" || key == interrupt {
				return nil
			}
			m.press(ctx, key)
		}
		m.followSelected(ctx)
		if frame == nil {
			frame = time.After(frameTime)
		}
	}
}

// send has Run's goroutine apply a change, unless ctx has ended by then.
func (m *monitor) send(ctx context.Context, change func()) {
	select {
	case <-ctx.Done():
	case m.changes <- func() {
		if ctx.Err() == nil {
			change()
		}
	}:
	}
}

// app is the name of the selected app, if there is one.
func (m *monitor) app() string {
	if len(m.Rows) == 0 {
		return ""
	}
	return m.Rows[m.Selected].Name
}
