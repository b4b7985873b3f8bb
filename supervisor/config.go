package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"syscall"

	"gpm/ipc"
	"gpm/supervisor/internal/hub"
	"gpm/supervisor/internal/revision"
)

func (a *app) configPath(user *revision.Account) string {
	if user == nil {
		return a.runFile(nil, "json")
	}
	return a.runFile(user, fmt.Sprint(user.Uid, ".json"))
}

func sameValues(a, b ipc.Values) bool {
	return maps.EqualFunc(a, b, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
}

// ConfigOf returns the config of one app. An error is an *ipc.Error.
func (s *Supervisor) ConfigOf(target string) (ipc.Config, error) {
	a, err := s.one(target)
	if err != nil {
		return ipc.Config{}, err
	}
	return a.view.Load().config, nil
}

// Configure changes the config of one app, even in the middle of a reload. An error means that nothing has changed.
func (s *Supervisor) Configure(ctx context.Context, change ipc.ConfigChange) (*ipc.ConfigResult, error) {
	a, err := s.one(change.Target)
	if err != nil {
		return nil, err
	}
	result := &ipc.ConfigResult{App: a.name, Deliveries: []ipc.Delivery{}}
	var to []recipient
	err = errDeleted
	a.call(func() {
		if !a.deleted {
			result.Changed, err = a.configure(change)
			result.Version, to = a.Config.Version, a.recipients(nil)
		}
	})
	if err != nil {
		return nil, failureOf(a.name, err)
	} else if !result.Changed {
		return result, nil
	}
	result.Deliveries = deliver(ctx, to, func(ctx context.Context, r *recipient) error {
		err := hub.ErrDeaf
		if r.member != nil {
			err = awaitRead(ctx, r.member)
		}
		if !errors.Is(err, hub.ErrDeaf) {
			return err
		} else if r.Way = ipc.ByFile; r.signalled {
			r.Way = ipc.BySignal
		}
		return nil
	})
	return result, nil
}

func (a *app) configure(change ipc.ConfigChange) (changed bool, _ error) {
	next := ipc.Config{Version: a.Config.Version + 1, Data: ipc.Values{}}
	if !change.Replace {
		maps.Copy(next.Data, a.Config.Data)
	}
	for _, key := range change.Unset {
		delete(next.Data, key)
	}
	for key, value := range change.Set {
		next.Data[key], _ = json.Marshal(value) // It has been decoded, and this is how it is stored.
	}
	if sameValues(next.Data, a.Config.Data) {
		return false, nil
	}
	line, err := hub.ConfigLine(next)
	if err != nil {
		return false, fmt.Errorf("the config cannot be sent: %w", err)
	}
	last := a.Config
	a.Config = next
	if err = a.mustPersist(); err == nil {
		err = a.writeConfig(next)
	}
	if err != nil {
		a.Config = last
		return false, err
	}
	a.committed = append(a.committed, func() { a.hub.Configure(line) })
	a.record(nil, ipc.Event{Type: ipc.EventConfig, Message: fmt.Sprintf("the config is now version %d", next.Version)})
	return true, nil
}

// writeConfig replaces the file of each user whom a process runs as.
func (a *app) writeConfig(config ipc.Config) error {
	users := map[string]*revision.Account{a.configPath(nil): nil}
	for _, p := range a.Processes {
		users[a.configPath(p.revision.Account)] = p.revision.Account
	}
	for _, user := range users {
		if err := a.writeConfigFor(user, config); err != nil {
			return fmt.Errorf("cannot write $GPM_CONFIG: %w", err)
		}
	}
	return nil
}

// writeConfigFor is atomic but not synced: after a power cut, the file is made anew from the saved state.
func (a *app) writeConfigFor(user *revision.Account, config ipc.Config) error {
	data, err := json.Marshal(config.Data)
	if len(config.Data) == 0 {
		data = []byte("{}")
	}
	path := a.configPath(user)
	if old, _ := os.ReadFile(path); string(old) == string(data)+"\n" { // The disk may be full.
		return nil
	}
	if err = cmp.Or(err, a.makeRunRoot(user)); err == nil {
		err = os.WriteFile(path+".new", append(data, '\n'), 0o600)
	}
	if err = cmp.Or(err, grant(path+".new", user)); err == nil {
		err = os.Rename(path+".new", path)
	}
	return err
}

func (a *app) removeConfigs() {
	_ = os.Remove(a.configPath(nil)) // There is none unless a process has run.
	for _, r := range a.Revisions {
		_ = os.Remove(a.configPath(r.Account))
	}
}

// declareConfig applies what has changed in the declared config, so that keys which an operator has set outlast a reload.
func (a *app) declareConfig(declared ipc.Values) error {
	change := ipc.ConfigChange{Set: maps.Clone(declared)}
	for key, was := range a.Declared {
		if now, kept := declared[key]; !kept {
			change.Unset = append(change.Unset, key)
		} else if normal, _ := json.Marshal(now); bytes.Equal(normal, was) {
			delete(change.Set, key)
		}
	}
	if _, err := a.configure(change); err != nil {
		return err
	}
	a.Declared = ipc.Values{} // a new map, as others share the last
	for key, value := range declared {
		a.Declared[key], _ = json.Marshal(value)
	}
	return nil
}

// signalConfig waits until a process is ready, as one that starts may have no handler yet.
func (a *app) signalConfig() {
	for _, p := range a.Processes {
		if signal := p.revision.Spec.ConfigSignal; signal != 0 && p.Phase == serving && p.ConfigSeen != a.Config.Version {
			p.ConfigSeen = a.Config.Version
			for _, pid := range a.signalled(p) {
				_ = syscall.Kill(pid, syscall.Signal(signal)) // It may have exited.
			}
		}
	}
}
