package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"gpm/ipc/unknown"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// Held is all that the keeper holds of one app.
type Held struct {
	// App has the processes that still exist. The caller must call its Adopt method.
	// App is nil for a deleted app whose proxy still serves other apps.
	App     *model.App
	Record  Record
	Entries map[int]keeper.Entry // of instances and proxies, by serial
	Proxies []Proxy              // oldest first
	Sockets []keeper.Entry
}

// Sort groups the keeper's entries by app, with the app's own record first.
// unowned has the hooks, for which no daemon waits any more, and the remains of apps that were being added or removed.
func Sort(entries []keeper.Entry) (apps map[Key][]keeper.Entry, unowned []keeper.Entry) {
	apps = map[Key][]keeper.Entry{}
	for _, entry := range entries {
		if key := OwnerOf(entry.Key); string(key) == entry.Key {
			apps[key] = []keeper.Entry{entry}
		}
	}
	for _, entry := range entries {
		if key := OwnerOf(entry.Key); apps[key] == nil && key.hasProxy(entry) {
			apps[key] = []keeper.Entry{{Key: string(key)}}
		}
	}
	slices.SortFunc(entries, func(a, b keeper.Entry) int { return a.Started.Compare(b.Started) })
	for _, entry := range entries {
		if key := OwnerOf(entry.Key); apps[key] == nil || key.has(hookKeys, entry.Key) {
			unowned = append(unowned, entry)
		} else if string(key) != entry.Key {
			apps[key] = append(apps[key], entry)
		}
	}
	return apps, unowned
}

func (k Key) hasProxy(entry keeper.Entry) bool {
	var p processRecord
	return k.has(processKeys, entry.Key) && json.Unmarshal(entry.Record, &p) == nil && p.ProxyAddress != addr.Address{}
}

// Open reads the entries of one app, in the order that Sort gives them.
func Open(entries []keeper.Entry) (*Held, error) {
	own := entries[0]
	record := appRecord{App: &model.App{Revisions: map[int]*revision.Revision{}}}
	keys, err := unknown.Decode(own.Record, &record)
	if err != nil && own.Record != nil {
		return nil, err
	}
	if record.Format > format {
		const later = "a later version of gpm wrote its record, in format %d; update to that version or a later one"
		return nil, fmt.Errorf(later, record.Format)
	}
	record.Unknown = keys
	record.durableStates.restore(&record.Durable)
	record.storedLifecycle.restore(record.App)
	migrateTrial(record.Trial)
	listed := map[int]processRecord{}
	for _, p := range record.Processes {
		listed[p.Serial] = p
	}
	held := &Held{App: record.App, Entries: map[int]keeper.Entry{}}
	for _, entry := range entries[1:] {
		var err error
		switch key := Key(own.Key); {
		case key.has(portKeys, entry.Key):
			held.Sockets = append(held.Sockets, entry)
		case key.has(revisionKeys, entry.Key):
			err = held.addRevision(entry)
		case key.has(processKeys, entry.Key):
			err = held.addProcess(entry, listed)
		}
		if err != nil {
			return nil, err
		}
	}
	if own.Record == nil {
		held.App = nil
		return held, nil
	}
	migrateRejections(&held.App.Durable, held.App.Revisions)
	held.Record = Record{own.Record, maps.Clone(held.App.Revisions)}
	return held, nil
}

func (h *Held) addRevision(entry keeper.Entry) error {
	r, err := decodeRevision(entry.Record)
	if err != nil {
		return err
	}
	h.App.Revisions[r.Number] = r
	h.App.Latest = max(h.App.Latest, r.Number)
	return nil
}

func (h *Held) addProcess(entry keeper.Entry, listed map[int]processRecord) error {
	// A process that its app's record does not list counts as a newcomer on trial, so adoption stops it.
	spawned := processRecord{Process: &model.Process{OnTrial: true}}
	if err := json.Unmarshal(entry.Record, &spawned); err != nil {
		return err
	}
	p := cmp.Or(listed[spawned.Serial], spawned)
	h.Entries[p.Serial] = entry
	if p.ProxyAddress != (addr.Address{}) {
		h.Proxies = append(h.Proxies, Proxy{p.Serial, p.ProxyAddress, !p.Live()})
		return nil
	}
	p.Root, p.Started = model.Root(entry.Root), entry.Started
	p.PrivatePort = spawned.PrivatePort
	h.App.Processes = append(h.App.Processes, p.Process)
	return nil
}
