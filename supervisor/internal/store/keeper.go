package store

import (
	"bytes"
	"log"
	"maps"
	"time"

	"gpm/supervisor/internal/revision"
)

// Entries is the part of the keeper's client that stores records.
type Entries interface {
	Put(key string, record []byte, files ...int) error
	Delete(key string) error
}

// Keeper writes one app's record to the keeper.
//
// Its methods return only once the keeper has the change, so a caller cannot act on a state that a new daemon
// would not find. A failed write is rare: the kernel is out of memory, or the daemon is about to exit.
type Keeper struct {
	entries   Entries
	key       Key
	state     []byte
	revisions map[int]*revision.Revision
}

// NewKeeper takes the record that the keeper holds already.
func NewKeeper(entries Entries, key Key, held Record) *Keeper {
	k := &Keeper{entries: entries, key: key, state: held.State, revisions: map[int]*revision.Revision{}}
	maps.Copy(k.revisions, held.Revisions)
	return k
}

// Put stores what has changed, and reports whether the state has changed.
// At every moment, the keeper has each revision that the stored state names.
func (k *Keeper) Put(record Record) (changed bool) {
	for number, r := range record.Revisions {
		if k.revisions[number] != r {
			k.put(k.key.revision(number), encodeRevision(r))
			k.revisions[number] = r
		}
	}
	changed = !bytes.Equal(record.State, k.state)
	if changed {
		k.put(string(k.key), record.State)
		k.state = record.State
	}
	k.dropRevisions(record.Revisions)
	return changed
}

// Delete drops the app's record and its revisions.
func (k *Keeper) Delete() {
	k.delete(string(k.key))
	k.dropRevisions(nil)
}

func (k *Keeper) dropRevisions(kept map[int]*revision.Revision) {
	for number := range k.revisions {
		if kept[number] == nil {
			k.delete(k.key.revision(number))
			delete(k.revisions, number)
		}
	}
}

func (k *Keeper) put(key string, record []byte) {
	retry(key, func() error { return k.entries.Put(key, record) })
}

func (k *Keeper) delete(key string) {
	retry(key, func() error { return k.entries.Delete(key) })
}

// retry calls write until write succeeds.
func retry(key string, write func() error) {
	const longestPause = 5 * time.Second
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		err := write()
		if err == nil {
			return
		}
		log.Printf("daemon: cannot write %s to the keeper, so its app waits: %v", key, err)
		time.Sleep(pause)
	}
}
