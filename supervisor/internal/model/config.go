package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"gpm/ipc"
	"gpm/supervisor/internal/events"
)

// Configuration is the config that the instances receive: the spec's keys, overlaid by an operator's keys.
type Configuration struct {
	Config   ipc.Config `json:"Config"`
	Declared ipc.Values `json:"Declared,omitempty"` // the keys that come from the spec
	// Committed is the configuration without the keys of the rollout that is under way.
	// It is restored if the rollout fails.
	Committed *Configuration `json:"Committed,omitempty"`
}

// With returns the configuration after an operator's change. The change stays, even if a rollout under way fails.
func (c Configuration) With(change ipc.ConfigChange) (Configuration, error) {
	if c.Committed != nil {
		committed, err := c.Committed.With(change)
		if err != nil {
			return c, err
		}
		c.Committed = &committed
	}
	return c.changed(change)
}

func (c Configuration) changed(change ipc.ConfigChange) (Configuration, error) {
	data := ipc.Values{}
	if !change.Replace {
		maps.Copy(data, c.Config.Data)
	}
	for _, key := range change.Unset {
		delete(data, key)
	}
	maps.Copy(data, normal(change.Set))
	if maps.EqualFunc(data, c.Config.Data, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
		return c, nil
	}
	c.Config = ipc.Config{Version: c.Config.Version + 1, Data: data}
	if _, err := ipc.ConfigLine(c.Config); err != nil {
		return c, fmt.Errorf("the config cannot be sent: %w", err)
	}
	return c, nil
}

// normal re-encodes values as they are stored, so that equal values have equal bytes.
func normal(values ipc.Values) ipc.Values {
	spelled := ipc.Values{}
	for key, value := range values {
		spelled[key], _ = json.Marshal(value) // The value came from valid JSON.
	}
	return spelled
}

// declaring applies only the declared keys that have changed, so that an operator's values outlast a reload.
func (c Configuration) declaring(declared ipc.Values) (Configuration, error) {
	change := ipc.ConfigChange{Set: normal(declared)}
	for key, was := range c.Declared {
		if now, kept := change.Set[key]; !kept {
			change.Unset = append(change.Unset, key)
		} else if bytes.Equal(now, was) {
			delete(change.Set, key)
		}
	}
	c.Declared = normal(declared)
	return c.changed(change)
}

// proposing is like declaring, but keeps the present configuration for reverted to restore.
func (c Configuration) proposing(declared ipc.Values) (Configuration, error) {
	next, err := c.declaring(declared)
	next.Committed = &c
	return next, err
}

func (c Configuration) reverted() (Configuration, error) {
	last := c.Committed
	if last == nil {
		return c, nil
	}
	c.Declared = last.Declared
	c.Committed = nil
	return c.changed(ipc.ConfigChange{Replace: true, Set: last.Config.Data})
}

// Configure applies an operator's change to the config.
func (a *App) Configure(change ipc.ConfigChange) error {
	if a.Lifecycle == Renaming { // The renamed app may have been saved already, and would lack the change.
		return errors.New("it is being renamed; try again under its new name")
	}
	version := a.Config.Version
	err := a.setConfig(a.With(change))
	if a.Config.Version != version {
		a.Configured = a.Clock.Now
	}
	return err
}

func (a *App) setConfig(next Configuration, err error) error {
	if err != nil {
		return err
	}
	if next.Config.Version != a.Config.Version {
		a.Tell(events.LoggedEvent(ipc.EventConfig, "the config is now version %d", next.Config.Version))
	}
	a.Configuration = next
	return nil
}

// commitConfig applies the current revision's declared keys, with no way to revert them.
func (a *App) commitConfig() {
	a.Committed = nil
	if err := a.setConfig(a.declaring(a.Revision().Spec.Config)); err != nil {
		a.Tell(events.ToLog("%v", err))
	}
}
