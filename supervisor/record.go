package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/saved"
)

const saveRetry = 2 * time.Second

// record is what the disk has of an app. Its fields, and a revision's, are the saved format.
type record struct {
	lasting
	Slots     []savedSlot                `json:"Slots"`
	Revisions map[int]*revision.Revision `json:"Revisions,omitempty"`
}

type savedSlot struct {
	ID      int       `json:"ID"`
	Wanted  bool      `json:"Wanted,omitempty"`
	Halted  bool      `json:"Halted,omitempty"`
	Errored bool      `json:"Errored,omitempty"`
	Listens bool      `json:"Listens,omitempty"`
	Served  served    `json:"Served,omitzero"`
	Success *ipc.Exit `json:"Success,omitempty"` // of a one-off job, for the apps that depend on it
}

func (a *app) asRecord() record {
	r := record{lasting: a.lasting}
	for _, s := range a.Slots[:a.Count] {
		kept := savedSlot{s.ID, (s.Wanted || a.Owed && !s.Halted) && !a.current().IsJob(), s.Halted, s.Errored, s.Listens, s.Served, nil}
		if s.Dormant != nil {
			kept = *s.Dormant
		} else if a.succeeded(s) && a.current().Cron() == "" {
			kept.Success = s.LastExit
		}
		r.Slots = append(r.Slots, kept)
	}
	return r
}

func (a *app) wholeRecord() record {
	r := a.asRecord()
	r.Revisions = map[int]*revision.Revision{a.Current: a.current()}
	for _, old := range a.History {
		r.Revisions[old.Revision] = a.Revisions[old.Revision]
	}
	return r
}

// persist brings the disk up to date. After a failure, each commit tries again.
func (a *app) persist() error {
	if a.frozen {
		return nil
	}
	brief, err := json.Marshal(a.asRecord())
	if err == nil && !bytes.Equal(brief, a.onDisk) {
		err = saved.OfApp(a.home, a.name).Write(a.wholeRecord())
	}
	if err != nil && a.unsaved == nil {
		a.complain(err)
	}
	if a.onDisk, a.unsaved, a.saveAt = brief, err, a.now.Add(saveRetry); err != nil {
		a.onDisk = nil
		a.lookAgainAt(a.saveAt)
	}
	return err
}

// mustPersist comes before a change has any effect, so that a full disk refuses it.
func (a *app) mustPersist() error {
	a.Changed = a.now
	if err := a.persist(); err != nil {
		return fmt.Errorf("nothing has changed, as it could not be saved: %w", err)
	}
	return nil
}

func parseRecord(content []byte) (r record, _ error) {
	if err := json.Unmarshal(content, &r); err != nil {
		return r, err
	}
	unknown := func(old ipc.Attempt) bool { return r.Revisions[old.Revision] == nil }
	if r.Revisions[r.Current] == nil || slices.ContainsFunc(r.History, unknown) || r.Count < 1 || r.Count != len(r.Slots) {
		return r, errors.New("its revisions or instances are incomplete")
	}
	for number, each := range r.Revisions {
		if each == nil || each.Number != number || number > r.Latest || len(each.Args) == 0 || each.Path == "" {
			return r, fmt.Errorf("revision %d is incomplete", number)
		} else if each.Count < 1 || each.Count > ipc.MaxInstances || each.Spec.Name != r.name() {
			return r, fmt.Errorf("revision %d has a wrong name or number of instances", number)
		}
	}
	return r, r.Revisions[r.Current].Spec.Validate()
}

func (r *record) name() string { return r.Revisions[r.Current].Spec.Name }
