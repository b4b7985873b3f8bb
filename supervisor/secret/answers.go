package secret

import (
	"path"
	"slices"
	"strings"

	"gpm/ipc"
)

// The methods here mask the API's types. They copy each list before they change it, as the argument may share the list.

// Event masks an event's texts. It leaves the data of a child's message unchanged, since programs read that data.
func (m *Masker) Event(e ipc.Event) ipc.Event {
	e.Message, e.Error, e.Output = m.Mask(e.Message), m.Mask(e.Error), m.Lines(e.Output)
	return e
}

// Failure returns a masked copy.
func (m *Masker) Failure(failure *ipc.Error) *ipc.Error {
	masked := *failure
	masked.Message = m.Mask(failure.Message)
	masked.Output = m.Lines(failure.Output)
	return &masked
}

// Crashes masks the error and the trace.
func (m *Masker) Crashes(c ipc.Crashes) ipc.Crashes {
	c.Error, c.Place, c.Trace = m.Mask(c.Error), m.Mask(c.Place), m.Lines(c.Trace)
	return c
}

// Story masks each group of crashes in a story.
func (m *Masker) Story(story ipc.Story) ipc.Story {
	story.Crashes = slices.Clone(story.Crashes)
	for i, crashes := range story.Crashes {
		story.Crashes[i] = m.Crashes(crashes)
	}
	return story
}

// Troubles masks what has gone wrong with an app: its history, exits and warnings.
func (m *Masker) Troubles(app *ipc.App) {
	app.History = slices.Clone(app.History)
	app.Exits = slices.Clone(app.Exits)
	app.Warnings = m.Each(app.Warnings)
	for i := range app.History {
		attempt := &app.History[i]
		attempt.Error, attempt.Output = m.Mask(attempt.Error), m.Mask(attempt.Output)
	}
	for i := range app.Exits {
		app.Exits[i].Output = m.Lines(app.Exits[i].Output)
	}
}

// CommandLines masks an app's arguments and hooks.
func (m *Masker) CommandLines(app *ipc.App) {
	spec := &app.Spec
	app.Command = m.Each(app.Command)
	spec.Args = m.Each(spec.Args)
	spec.InterpreterArgs = m.Each(spec.InterpreterArgs)
	lines := []*string{&spec.Build, &spec.OnEvent, &spec.HealthCheck, (*string)(&spec.CanaryCheck)}
	// The path of a script stays as it is, because `gpm start FILE` sends it back.
	isFile := path.Base(app.Script) == path.Base(spec.Script) && !slices.Contains(app.Command, "-c")
	if !isFile && strings.ContainsAny(spec.Script, spaces) {
		lines = append(lines, &app.Script, &spec.Script)
	}
	for _, line := range lines {
		*line = m.Mask(*line)
	}
}
