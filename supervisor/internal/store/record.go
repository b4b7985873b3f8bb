package store

import (
	"encoding/json"
	"maps"

	"gpm/logs"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
)

// format is the version of all that the keeper holds for an app. A new field needs no new version.
// Every earlier version must stay readable. A record that names none is of version 1.
const format = 1

type appRecord struct {
	Format int `json:"Format"`
	*model.App
	durableStates
	storedLifecycle
	Processes []processRecord `json:"Processes"`
}

// processRecord describes an instance, or a proxy if ProxyAddress is set.
type processRecord struct {
	*model.Process
	ProxyAddress addr.Address `json:"Fronts,omitzero"`
}

// Record is an app's state at one moment, as the keeper stores it. It shares no mutable data with the app.
type Record struct {
	State []byte
	// Revisions are large and never change, so each is an entry of its own.
	Revisions map[int]*revision.Revision
}

// RecordOf encodes an app's state. It does no I/O.
func RecordOf(a *model.App) Record {
	record := appRecord{Format: format, App: a}
	record.durableStates = durableStatesOf(&a.Durable)
	record.storedLifecycle = storedLifecycleOf(a)
	for _, p := range a.Processes {
		record.Processes = append(record.Processes, processRecord{Process: p})
	}
	return Record{a.Unknown.AddTo(encode(record), record), maps.Clone(a.Revisions)}
}

// LaunchRecord returns what the keeper stores with a process when it spawns the process.
func LaunchRecord(launch model.Launch, privatePort uint16) []byte {
	p := launch.Starting()
	p.PrivatePort = privatePort
	return encode(p)
}

// Proxy is what a new daemon needs to know of a proxy's process.
type Proxy struct {
	// Serial is unique among the app's processes. The serials of instances count up, so those of proxies count down.
	Serial  int
	Address addr.Address
	Retired bool
}

// Record returns what the keeper stores with the proxy's process.
func (p Proxy) Record() []byte {
	process := model.Launch{Serial: p.Serial, ID: -1, Index: logs.NoInstance}.Starting()
	if p.Retired {
		process.Phase = "draining"
	}
	return encode(processRecord{process, p.Address})
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // Every stored type can be encoded.
	return data
}
