package store

import (
	"bytes"
	"errors"
	"maps"

	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/revision"
)

// Keeper writes one app's record there.
type Keeper struct {
	client    *keeper.Client
	key       Key
	state     []byte
	revisions map[int]*revision.Revision
}

// NewKeeper is given what the keeper has already.
func NewKeeper(client *keeper.Client, key Key, held Record) *Keeper {
	k := &Keeper{client: client, key: key, state: held.State, revisions: map[int]*revision.Revision{}}
	maps.Copy(k.revisions, held.Revisions)
	return k
}

// Put stores what has changed, and reports whether the state has. At every moment the keeper has each revision that
// the state names.
func (k *Keeper) Put(record Record) (changed bool, err error) {
	for number, r := range record.Revisions {
		if k.revisions[number] != r {
			err = errors.Join(err, k.client.Put(k.key.revision(number), encodeRevision(r)))
			k.revisions[number] = r
		}
	}
	if changed = !bytes.Equal(record.State, k.state); changed {
		err = errors.Join(err, k.client.Put(string(k.key), record.State))
		k.state = record.State
	}
	return changed, errors.Join(err, k.dropRevisions(record.Revisions))
}

// Delete drops the app.
func (k *Keeper) Delete() error {
	return errors.Join(k.client.Delete(string(k.key)), k.dropRevisions(nil))
}

func (k *Keeper) dropRevisions(kept map[int]*revision.Revision) (err error) {
	for number := range k.revisions {
		if kept[number] == nil {
			err = errors.Join(err, k.client.Delete(k.key.revision(number)))
			delete(k.revisions, number)
		}
	}
	return err
}
