package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"gpm/ipc"
	"gpm/ipc/shell"
	"gpm/supervisor/internal/revision"
)

const longestHistory = 10

// attempt enters a revision in the history, and numbers it if it is new.
func (a *app) attempt(next *revision.Revision, cause string) {
	if next.Number == 0 {
		a.Latest++
		next.Number, a.Revisions[a.Latest] = a.Latest, next
	}
	a.History = append(slices.Clone(a.History), ipc.Attempt{Revision: next.Number, Time: a.now, Cause: cause, Release: next.Folder(), Outcome: ipc.Underway})
	if len(a.History) <= longestHistory {
		return
	}
	// Failures make room first, so that no run of them leaves nothing to roll back to.
	oldest := max(slices.IndexFunc(a.History[:longestHistory-2], func(old ipc.Attempt) bool { return old.Outcome == ipc.Failed }), 0)
	a.History = slices.Delete(a.History, oldest, oldest+1)
}

// conclude sets the outcome of the last attempt. The history is copied, as views share it.
func (a *app) conclude(err error) {
	a.History = slices.Clone(a.History)
	last := &a.History[len(a.History)-1]
	if last.Outcome, last.Error = ipc.Deployed, ""; err != nil {
		last.Outcome, last.Error = ipc.Failed, failureOf(a.name, err).Message
	}
}

// abandonAttempt concludes one that its daemon could not.
func (a *app) abandonAttempt(cause string) {
	if last := a.lastAttempt(); last.Outcome == ipc.Underway && last.Revision == a.Current && a.Proven {
		a.conclude(nil)
	} else if last.Outcome == ipc.Underway {
		a.conclude(errors.New(cause))
	}
}

func (a *app) countReload() {
	counts := map[ipc.Outcome]int{}
	maps.Copy(counts, a.Reloads)
	counts[a.lastAttempt().Outcome]++
	a.Reloads = counts
}

func (a *app) lastAttempt() ipc.Attempt {
	if len(a.History) == 0 {
		return ipc.Attempt{}
	}
	return a.History[len(a.History)-1]
}

// earlier finds where a rollback goes. Without a number, that is what ran before the current revision first did, so that each rollback goes further back.
func (a *app) earlier(number int) (*revision.Revision, error) {
	var deployed []int
	for _, old := range a.History {
		if old.Outcome == ipc.Deployed {
			deployed = append(deployed, old.Revision)
		}
	}
	switch at := slices.Index(deployed, a.Current); {
	case (number == 0 || number == a.Current) && a.mixed():
		number = a.Current
	case number == 0 && at < 1:
		return nil, fmt.Errorf("no revision is on record before %d; `gpm history %s` lists them", a.Current, shell.Quote(a.name))
	case number == 0:
		number = deployed[at-1]
	case number == a.Current:
		return nil, fmt.Errorf("it runs revision %d already; `gpm history %s` lists the others", number, shell.Quote(a.name))
	case !slices.Contains(deployed, number):
		return nil, fmt.Errorf("revision %d never deployed, or is no longer on record; `gpm history %s` lists those that are", number, shell.Quote(a.name))
	}
	old := a.Revisions[number]
	for _, path := range []string{old.Folder(), old.Cwd, old.Path} {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("revision %d needs %s, which is gone; put it back, or choose another from `gpm history %s`", number, path, shell.Quote(a.name))
		}
	}
	return old, nil
}

// mixed reports whether a rollout that failed partway has left instances of its revision.
func (a *app) mixed() bool {
	return slices.ContainsFunc(a.Processes, func(p *process) bool { return p.live() && !p.Trial && !p.isProxy() && p.Revision != a.Current })
}

// storeRevisions gives the keeper each new one. They are large and never change, so they are not part of the app's record.
func (a *app) storeRevisions() error {
	maps.DeleteFunc(a.Revisions, func(number int, r *revision.Revision) bool {
		return number != a.Current && !slices.ContainsFunc(a.History, func(old ipc.Attempt) bool { return old.Revision == number }) &&
			!slices.ContainsFunc(a.Processes, func(p *process) bool { return p.Revision == number })
	})
	for number, r := range a.Revisions {
		if a.stored[number] == r {
			continue
		}
		record, err := json.Marshal(r)
		if err == nil {
			err = a.keeper.Put(a.revisionKey(number), record)
		}
		if err != nil {
			return err
		}
		a.stored[number] = r
	}
	return nil
}

// dropRevisions must follow the storing of a record that no longer names them.
func (a *app) dropRevisions() {
	for number := range a.stored {
		if a.deleted || a.Revisions[number] == nil {
			a.complain(a.keeper.Delete(a.revisionKey(number)))
			delete(a.stored, number)
		}
	}
}

func (a *app) revisionKey(number int) string { return a.key + revisionKeys + strconv.Itoa(number) }
