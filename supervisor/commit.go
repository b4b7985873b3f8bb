package supervisor

import (
	"bytes"
	"encoding/json"
	"fmt"

	"gpm/supervisor/internal/saved"
)

// commit stores the state, and then makes the world follow it.
func (a *app) commit() {
	if !a.deleted {
		changed := a.save()
		a.steer()
		for _, p := range a.Processes {
			a.pursue(p)
		}
		if changed || a.onDisk == nil && !a.frozen && a.reached(a.saveAt) {
			_ = a.persist() // A command that it concerns reports it.
		}
		a.publish()
	}
	for _, then := range a.committed {
		then()
	}
	for _, done := range a.callers {
		close(done)
	}
	a.committed, a.callers = nil, nil
}

func (a *app) save() (changed bool) {
	a.complain(a.storeRevisions())
	record, err := json.Marshal(&a.state)
	if changed = !bytes.Equal(record, a.inKeeper); err == nil && changed {
		err, a.inKeeper = a.keeper.Put(a.key, record), record
	}
	a.complain(err)
	a.dropRevisions()
	return changed
}

// remove ends an app that has no process left. Its log stays.
func (a *app) remove() error {
	if !a.frozen {
		if err := saved.OfApp(a.home, a.name).Remove(); err != nil {
			return fmt.Errorf("it is stopped, but stays on the saved list: %w", err)
		}
	}
	a.forgetApp()
	return nil
}

func (a *app) forgetApp() {
	a.removeConfigs()
	a.complain(a.keeper.Delete(a.key))
	a.log.Close()
	a.releaseIDs(a.Slots)
	a.deleted, a.Slots = true, nil
	a.dropRevisions()
	a.watch(nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.apps, a.key)
}
