package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/saved"
)

// HasSaved reports whether a daemon in home would have apps to list.
func HasSaved(home string) bool { return len(saved.Apps(home)) > 0 }

// load lists the saved apps that the keeper does not hold, and starts none.
func (s *Supervisor) load() {
	held := map[saved.File]bool{}
	for _, a := range s.all() {
		held[saved.OfApp(s.home, a.name)] = true
	}
	for _, file := range saved.Apps(s.home) {
		if held[file] {
			continue
		}
		s.noteDamage(file.Read(func(content []byte) error {
			r, err := parseRecord(content)
			if err == nil && saved.OfApp(s.home, r.name()) != file {
				err = fmt.Errorf("it holds the app %q", r.name())
			} else if err == nil {
				s.addDormant(r)
			}
			return err
		}))
	}
}

// noteDamage keeps a fault in the saved files for the next command to report.
func (s *Supervisor) noteDamage(err error) {
	if err != nil {
		log.Print(err)
		s.damage = append(s.damage, err)
	}
}

func (s *Supervisor) addDormant(r record) {
	stored := state{lasting: r.lasting, Revisions: r.Revisions}
	for index, kept := range r.Slots {
		kept.ID = s.claimID(kept.ID)
		stored.Slots = append(stored.Slots, &slot{ID: kept.ID, Index: index, Halted: true, Listens: kept.Listens, Served: kept.Served, LastExit: kept.Success, Dormant: &kept})
	}
	a := s.newApp(stored)
	a.abandonAttempt("gpm stopped before its rollout had ended")
	s.launch(a)
}

func (s *Supervisor) addMissing(snapshot []byte) error {
	var items []json.RawMessage
	err := json.Unmarshal(snapshot, &items)
	records := make([]record, len(items))
	for i := 0; err == nil && i < len(items); i++ {
		records[i], err = parseRecord(items[i])
	}
	for _, r := range records {
		if err == nil && s.named(r.name()) == nil {
			s.addDormant(r)
		}
	}
	return err
}

// snapshot saves the list as it is now.
func (s *Supervisor) snapshot(force bool, report func(ipc.Progress)) error {
	if s.ephemeral {
		return errors.New("`gpm runtime` saves nothing; its apps are those of its command line")
	}
	records := []record{}
	for _, a := range s.all() {
		a.call(func() {
			if !a.deleted {
				records = append(records, a.wholeRecord())
			}
		})
	}
	if len(records) == 0 && !force {
		return errors.New("there is no app to save; --force empties the snapshot")
	} else if err := saved.Snapshot(s.home).Write(records); err != nil {
		return err
	}
	report(ipc.Progress{App: "gpm", Message: "the snapshot of " + time.Now().Format(time.DateTime) + " has " + plural(len(records), "app")})
	return nil
}
