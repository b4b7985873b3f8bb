package store

import "gpm/supervisor/internal/model"

// durableStates is the stored form of an app's states that outlast a reboot.
type durableStates struct {
	Begun   bool `json:"Begun"`
	Owed    bool `json:"Owed,omitempty"`
	Scaled  bool `json:"Scaled"`
	Skipped bool `json:"Skipped,omitempty"`
}

func durableStatesOf(app *model.Durable) durableStates {
	return durableStates{
		Begun:   app.FirstStart != model.StartNotAsked,
		Owed:    app.FirstStart == model.StartDue,
		Scaled:  app.CountSource == model.CountFromScale,
		Skipped: app.LastReload == model.LeftAlone,
	}
}

func (s durableStates) restore(app *model.Durable) {
	if s.Owed {
		app.FirstStart = model.StartDue
	} else if s.Begun {
		app.FirstStart = model.StartOver
	}
	if s.Scaled {
		app.CountSource = model.CountFromScale
	}
	if s.Skipped {
		app.LastReload = model.LeftAlone
	}
}

// storedLifecycle is the stored form of an app's lifecycle, which only the keeper holds.
type storedLifecycle struct {
	Resurrecting bool `json:"Waking,omitempty"`
	Renaming     bool `json:"Shelved,omitempty"`
}

func storedLifecycleOf(app *model.App) storedLifecycle {
	return storedLifecycle{app.Lifecycle == model.Resurrecting, app.Lifecycle == model.Renaming}
}

func (s storedLifecycle) restore(app *model.App) {
	if s.Renaming {
		app.Lifecycle = model.Renaming
	} else if s.Resurrecting {
		app.Lifecycle = model.Resurrecting
	}
}
