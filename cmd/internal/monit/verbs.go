package monit

import (
	"context"
	"fmt"

	"gpm/ipc"
)

func (m *monitor) press(ctx context.Context, key string) {
	if app := m.confirmingStop; app != "" {
		m.confirmingStop = ""
		if key == "y" || key == "Y" {
			m.run(ctx, ipc.Stop, app, "")
		} else {
			m.showMessage(app+" was not stopped", false)
		}
		return
	}
	app := m.app()
	if app == "" {
		return
	}
	switch key {
	case "k", "\x1b[A", "\x1bOA":
		m.Selected = max(m.Selected-1, 0)
	case "j", "\x1b[B", "\x1bOB":
		m.Selected = min(m.Selected+1, len(m.Rows)-1)
	case "r":
		m.run(ctx, ipc.Reload, app, "")
	case "+", "=":
		m.run(ctx, ipc.Scale, app, "+1")
	case "-":
		m.run(ctx, ipc.Scale, app, "-1")
	case "s":
		m.showMessage(fmt.Sprintf("Stop every instance of %s? y/n", app), true)
		m.confirmingStop = app
	}
}

// showMessage sets the message line, unless a question there still awaits its answer.
func (m *monitor) showMessage(message string, alarm bool) {
	if m.confirmingStop == "" {
		m.Message = message
		m.Alarm = alarm
	}
}

// run shows each step of a verb, and then its result.
func (m *monitor) run(ctx context.Context, verb ipc.Verb, app, count string) {
	subject := fmt.Sprint(verb, " ", app)
	m.showMessage(subject+": asked", false)
	go func() {
		command := ipc.Command{Targets: []string{app}, Count: count}
		result, err := m.client.Run(ctx, verb, command, func(step ipc.Progress) {
			m.send(ctx, func() { m.showMessage(subject+": "+step.Message, step.Warning) })
		})
		if err == nil && len(result.Errors) > 0 {
			err = result.Errors[0]
		}
		message := subject + ": done"
		if err != nil {
			message = fmt.Sprintf("%s failed: %v", verb, err)
		}
		m.send(ctx, func() { m.showMessage(message, err != nil) })
	}()
}
